use trimtab::prelude::*;

use super::website as v1;

#[data]
#[derive(Convert)]
#[convert(hub = v1::Website, version = "v1alpha1")]
pub struct Website {
    metadata: ObjectMeta,
    spec: WebsiteSpec,
    status: v1::WebsiteStatus,
}

#[data]
#[derive(Convert)]
#[convert(hub = v1::WebsiteSpec, within(scale: v1::Scale), lacks(scale.max, config_map))]
struct WebsiteSpec {
    image: String,
    #[convert(path = scale.min)]
    #[field(default = 1, min = 0)]
    replicas: i32,
    #[convert(path = hosts, with = convert::first)]
    host: Option<String>,
}
