use trimtab::prelude::*;

#[derive(Resource, Clone)]
struct Site {
    metadata: ObjectMeta,
}

fn main() {}
