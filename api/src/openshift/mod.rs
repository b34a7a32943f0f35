//! The kinds of OpenShift: deployment configs, image streams and builds.
//!
//! Each is also read from files with the old `apiVersion: v1`. More fields may be modelled later,
//! so end a struct literal with `..Default::default()`.

mod build;
mod deployment_config;
mod image_stream;
mod instantiate;
mod legacy;

pub use build::*;
pub use deployment_config::*;
pub use image_stream::*;
use trimtab::{Kind, Resource};

/// These kinds, to register with an app.
pub fn kinds() -> Vec<Kind> {
    vec![
        DeploymentConfig::kind(),
        ImageStream::kind(),
        BuildConfig::kind(),
        Build::kind(),
    ]
}
