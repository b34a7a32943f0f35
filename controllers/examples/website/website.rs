use trimtab::prelude::*;

/// A site that is served from a container image.
#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1", short = "ws")]
#[resource(also(super::v1alpha1::Website))]
#[resource(column(name = "Ready", path = status.ready), column(name = "Available", condition = "Available"))]
pub struct Website {
    pub metadata: ObjectMeta,
    pub spec: WebsiteSpec,
    pub status: WebsiteStatus,
}

#[data]
pub struct WebsiteSpec {
    pub image: String,
    #[field(default)]
    pub scale: Scale,
    pub hosts: Vec<String>,
    /// A ConfigMap with the site's environment. The pods are replaced when it changes.
    pub config_map: Option<String>,
}

#[data(rule(
    "!has(self.max) || self.min <= self.max",
    message = "min must not exceed max"
))]
pub struct Scale {
    #[field(default = 1, min = 0)]
    pub min: i32,
    /// With this, an autoscaler may choose any count from `min` up to it.
    pub max: Option<i32>,
}

impl Scale {
    pub fn clamp(&self, replicas: Option<i32>) -> i32 {
        replicas.min(self.max).unwrap_or(self.min).max(self.min)
    }
}

#[data(default)]
pub struct WebsiteStatus {
    pub ready: i32,
    pub conditions: Conditions,
}
