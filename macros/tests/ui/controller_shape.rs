use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Site {
    metadata: ObjectMeta,
}

#[derive(Controller)]
struct Kindless;

#[derive(Controller)]
#[controller(resource = Site)]
struct Tuple(Recorder);

#[derive(Controller)]
#[controller(resource = Site)]
struct Web_Sites;

fn main() {}
