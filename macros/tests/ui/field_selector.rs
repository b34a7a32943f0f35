use trimtab::prelude::*;

#[data]
struct Spec {
    image: String,
    size: u32,
}

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
#[resource(selectable(spec.size))]
struct Site {
    metadata: ObjectMeta,
    spec: Spec,
}

fn selectors() {
    field_selector!(Site, spec.size > 1);
    field_selector!(Site, spec.size == "one");
}

fn unlisted() {
    field_selector!(Site, spec.image == "a");
}

fn main() {}
