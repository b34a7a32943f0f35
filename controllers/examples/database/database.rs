use trimtab::{prelude::*, resource::Quantity};

/// One PostgreSQL server, with its backups.
#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1", short = "db", validate = check)]
#[resource(column(name = "Ready", condition = "Ready"))]
pub struct Database {
    pub metadata: ObjectMeta,
    pub spec: DatabaseSpec,
    pub status: DatabaseStatus,
}

#[data]
pub struct DatabaseSpec {
    pub image: String,
    /// The user that PostgreSQL runs as.
    #[field(default = 999, min = 1)]
    pub run_as_user: i64,
    /// It can only grow.
    pub storage: Quantity,
    /// Lines of `postgresql.conf`. The server restarts when they change.
    pub config: Vec<String>,
    /// A Secret with more variables. The server restarts when it changes.
    pub env_secret: Option<String>,
    /// The image of a metrics exporter, to run beside the server.
    pub exporter: Option<String>,
    #[field(default = "0 3 * * *")]
    pub backup_schedule: String,
    /// Whether a deletion waits for one more backup.
    #[field(default = true)]
    pub final_backup: bool,
}

#[data(default)]
pub struct DatabaseStatus {
    pub conditions: Conditions,
}

fn check(db: &Database, old: Option<&Database>, violations: &mut Violations) {
    if old.is_some_and(|old| db.spec.storage < old.spec.storage) {
        violations.forbidden("spec.storage", "a volume cannot shrink");
    }
}
