//! A volume of a manifest.

use trimtab::convert::Convert;
use trimtab::resource::Rest;
use trimtab::{Result, data};

use crate::model as hub;

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::Volume)]
pub(super) struct Volume {
    name: String,
    #[convert(path = self)]
    source: Source,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::Volume, lacks(name, config_map, ephemeral, rest), before_up = Self::settle)]
struct Source {
    empty_dir: Option<Rest>,
    #[convert(path = host_path)]
    host_dir: Option<hub::HostPathVolumeSource>,
    #[convert(path = gce_persistent_disk)]
    persistent_disk: Option<Box<hub::GcePersistentDisk>>,
    secret: Option<Secret>,
    git_repo: Option<Rest>,
    nfs: Option<Rest>,
    iscsi: Option<Box<hub::IscsiVolumeSource>>,
    glusterfs: Option<Rest>,
    rbd: Option<Box<hub::RbdVolumeSource>>,
    aws_elastic_block_store: Option<Box<hub::AwsElasticBlockStore>>,
    persistent_volume_claim: Option<Rest>,
}

impl Source {
    fn settle(&mut self) -> Result<()> {
        if *self == Self::default() {
            self.empty_dir = Some(Rest::default());
        }
        Ok(())
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::SecretVolumeSource)]
struct Secret {
    #[convert(path = self)]
    target: SecretTarget,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::SecretVolumeSource, lacks(rest))]
struct SecretTarget {
    #[convert(path = secret_name)]
    name: String,
    /// Ignored.
    #[convert(hub_lacks)]
    kind: String,
    /// Ignored: a secret is in its pod's namespace.
    #[convert(hub_lacks)]
    namespace: String,
}
