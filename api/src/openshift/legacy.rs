//! The same objects as they were written before OpenShift had API groups.

use trimtab::prelude::*;

macro_rules! in_core_group {
    ($($kind:ident: $spec:ident, $status:ident;)*) => {$(
        #[data(sparse)]
        #[derive(Convert)]
        #[convert(hub = super::$kind, group = "", version = "v1")]
        pub(super) struct $kind {
            metadata: ObjectMeta,
            spec: super::$spec,
            status: super::$status,
        }
    )*};
}

in_core_group! {
    DeploymentConfig: DeploymentConfigSpec, DeploymentConfigStatus;
    ImageStream: ImageStreamSpec, ImageStreamStatus;
    BuildConfig: BuildConfigSpec, BuildConfigStatus;
    Build: BuildSpec, BuildStatus;
}
