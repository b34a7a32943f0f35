use trimtab::prelude::*;

#[data]
struct Spec {
    image: String,
    size: u32,
}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
#[resource(selectable(metadata.uid, spec.image, spec.image))]
#[resource(selectable("a", "b", "c", "d", "e", "f"))]
#[resource(scale(spec = metadata.generation, status = spec.size))]
struct Site {
    metadata: ObjectMeta,
    spec: Spec,
}

fn main() {}
