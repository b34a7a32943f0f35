use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Site {
    metadata: ObjectMeta,
}

#[derive(Controller)]
#[controller(resource = Site)]
struct Sites {
    #[controller(given, default)]
    both: u8,
    #[controller(labels = "a")]
    client: Client<Site>,
    #[controller(default, component = "a")]
    plain: u8,
    #[controller(verbs(get, patch), subresources("Status"))]
    writer: Client<Site>,
    #[controller(verbs())]
    nothing: Client<Site>,
}

fn main() {}
