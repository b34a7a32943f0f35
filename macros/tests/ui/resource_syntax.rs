use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
#[resource(plurla = "sites", version = "v2", cluster = 1)]
#[resource(also = Old)]
#[resource(selectable(spec.0))]
#[resource(rule(message = "no"))]
struct Site {
    metadata: ObjectMeta,
}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
#[resource]
#[resource(a b)]
struct Other {
    metadata: ObjectMeta,
}

fn main() {}
