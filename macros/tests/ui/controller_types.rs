use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Site {
    metadata: ObjectMeta,
}

#[derive(Controller)]
#[controller(resource = Site)]
struct Sites {
    count: u8,
}

fn main() {}
