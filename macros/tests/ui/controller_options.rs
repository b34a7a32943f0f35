use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Site {
    metadata: ObjectMeta,
}

#[derive(Controller)]
#[controller(resource = Site, name = "Sites", finalizer = "dns")]
#[controller(retry(limit = 1, within = "1m"), resync = "2 minutes", timeout = 5)]
#[controller(backoff(min = "1m", max = "1s"), rate(per_second = 0), workers = 0)]
struct Sites;

fn main() {}
