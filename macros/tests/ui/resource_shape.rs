use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
enum Choice {}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Tuple(ObjectMeta);

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Bare {
    spec: String,
}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Generic<T> {
    metadata: ObjectMeta,
    spec: T,
}

// The stand-in impls keep these uses from failing too.
fn uses() -> [trimtab::Kind; 3] {
    [Choice::kind(), Tuple::kind(), Bare::kind()]
}

fn main() {}
