use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "example", version = "V1", kind = "web site")]
#[resource(plural = "Sites", short = "-", category = "")]
#[resource(storage = "v2", storage_folder = "a/b")]
struct Site {
    metadata: ObjectMeta,
}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Web_Site {
    metadata: ObjectMeta,
}

fn main() {}
