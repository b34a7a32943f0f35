use trimtab::prelude::*;

#[data]
struct Status {}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Site {
    metadata: ObjectMeta,
    status: Option<Status>,
}

#[data]
#[derive(Convert)]
#[convert(hub = Status)]
struct OldStatus {
    #[convert(hub_lacks)]
    note: String,
}

#[data]
#[derive(Convert)]
#[convert(hub = Site, version = "v0")]
struct Old {
    metadata: ObjectMeta,
    status: Option<OldStatus>,
}

fn main() {}
