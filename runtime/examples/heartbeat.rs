//! A whole operator: each `Heartbeat` owns a Lease for its holder, and reports that Lease in its
//! status.
//!
//! `cargo run -p trimtab --example heartbeat -- run --until-settled -f runtime/examples/heartbeat.yaml`

use trimtab::kinds::Lease;
use trimtab::prelude::*;

/// A promise to report in at a steady pace.
#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1", column(name = "Lease", path = status.lease))]
struct Heartbeat {
    metadata: ObjectMeta,
    spec: HeartbeatSpec,
    status: HeartbeatStatus,
}

#[data]
struct HeartbeatSpec {
    holder: String,
    #[field(default = 30, min = 1)]
    seconds: i32,
}

#[data(default)]
struct HeartbeatStatus {
    lease: String,
}

#[derive(Controller)]
#[controller(resource = Heartbeat)]
struct Heartbeats {
    leases: Owned<Lease>,
    status: StatusWriter<Heartbeat>,
}

impl Handle for Heartbeats {
    async fn handle(&self, beat: &Heartbeat) -> Result<Outcome> {
        let spec = json!({ "holderIdentity": beat.spec.holder, "leaseDurationSeconds": beat.spec.seconds });
        let lease = self.leases.apply(beat, json!({ "spec": spec })).await?;
        self.status
            .update(beat, |status| status.lease = lease.name().to_owned())
            .await?;
        Ok(Outcome::done())
    }
}

fn main() -> std::process::ExitCode {
    App::new("heartbeat").controller::<Heartbeats>().main()
}
