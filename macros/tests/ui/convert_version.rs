use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Site {
    metadata: ObjectMeta,
}

#[derive(Convert)]
#[convert(hub = Site, flat, lacks(metadata))]
struct Unversioned {
}

#[data]
#[derive(Convert)]
#[convert(hub = Site, version = "V0", group = "Example", kind = "site", lacks(metadata))]
struct Misnamed {
}

#[data]
#[derive(Convert)]
#[convert(hub = Site, one_way, version = "v0", before_up = |_| Ok(()))]
struct OneWay {
    metadata: ObjectMeta,
}

fn main() {}
