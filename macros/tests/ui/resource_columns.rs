use trimtab::prelude::*;

#[data]
struct Spec {
    image: String,
    size: u32,
}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
#[resource(column(name = "A"))]
#[resource(column(name = "B", path = spec.size, condition = "Ready"))]
#[resource(column(name = "b", path = spec.size, type = "int"))]
#[resource(column(name = "C", condition = "a\"b"))]
#[resource(column(name = "D", path = spec.size?))]
#[resource(column(name = "E", path = spec.image.len()))]
#[resource(column(path = spec.size))]
struct Site {
    metadata: ObjectMeta,
    spec: Spec,
}

fn main() {}
