use trimtab::prelude::*;

#[data]
struct Spec {
    image: String,
    size: u32,
}

fn wrong(_: &Spec) {}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
#[resource(selectable(spec.imag), column(name = "Size", path = maybe.size))]
#[resource(default = wrong, also(Spec))]
struct Site {
    metadata: ObjectMeta,
    spec: Spec,
    maybe: Option<Spec>,
}

fn main() {}
