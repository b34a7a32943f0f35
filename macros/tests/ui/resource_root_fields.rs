use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
#[serde(default)]
struct Site {
    metadata: ObjectMeta,
    kind: String,
    #[serde(rename = "state")]
    status: String,
}

fn main() {}
