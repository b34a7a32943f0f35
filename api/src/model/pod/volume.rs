//! The storage of a pod.

use trimtab::resource::Rest;

use crate::model::declare::parts;

parts! {
    /// Storage that containers may mount. A stored volume has exactly one source, which may be in `rest`.
    pub struct Volume as "core.Volume" {
        /// Unique within the pod.
        name: String,
        /// A directory that lives as long as the pod.
        empty_dir: Option<Rest>,
        /// A path on the node.
        host_path: Option<HostPathVolumeSource>,
        /// The keys of a ConfigMap, as files.
        config_map: Option<ConfigMapVolumeSource>,
        /// The keys of a Secret, as files.
        secret: Option<SecretVolumeSource>,
        /// The volume of a claim.
        persistent_volume_claim: Option<Rest>,
        /// A claim that is made for the pod.
        ephemeral: Option<Rest>,
        /// A Google Compute Engine disk.
        gce_persistent_disk: Option<Box<GcePersistentDisk>>,
        /// An Amazon EBS volume.
        aws_elastic_block_store: Option<Box<AwsElasticBlockStore>>,
        /// An iSCSI disk.
        iscsi: Option<Box<IscsiVolumeSource>>,
        /// A Ceph block device.
        rbd: Option<Box<RbdVolumeSource>>,
        /// A clone of a Git repository.
        git_repo: Option<Rest>,
        /// An NFS share.
        nfs: Option<Rest>,
        /// A GlusterFS volume.
        glusterfs: Option<Rest>,
    }

    /// A path on the node.
    pub struct HostPathVolumeSource as "core.HostPathVolumeSource" {
        /// The path.
        path: String,
    }

    /// The keys of a ConfigMap, as files.
    pub struct ConfigMapVolumeSource as "core.ConfigMapVolumeSource" {
        /// The ConfigMap's name.
        name: String,
    }

    /// The keys of a Secret, as files.
    pub struct SecretVolumeSource as "core.SecretVolumeSource" {
        /// The Secret's name.
        secret_name: String,
    }

    /// A Google Compute Engine disk. Pods on one node may share it only if all just read.
    pub struct GcePersistentDisk as "core.GCEPersistentDiskVolumeSource" {
        /// The disk's name.
        pd_name: String,
        /// Whether writes are refused.
        read_only: bool,
    }

    /// An Amazon EBS volume. Pods on one node cannot share it.
    pub struct AwsElasticBlockStore as "core.AWSElasticBlockStoreVolumeSource" {
        /// The volume's id.
        #[serde(rename = "volumeID")]
        volume_id: String,
        /// Whether writes are refused.
        read_only: bool,
    }

    /// An iSCSI disk. Pods on one node may share it only if all just read.
    pub struct IscsiVolumeSource as "core.ISCSIVolumeSource" {
        /// The target's qualified name.
        iqn: String,
        /// Whether writes are refused.
        read_only: bool,
    }

    /// A Ceph block device. Pods on one node may share it only if all just read.
    pub struct RbdVolumeSource as "core.RBDVolumeSource" {
        /// The addresses of the Ceph monitors.
        monitors: Vec<String>,
        /// The pool.
        pool: String,
        /// The image in the pool.
        image: String,
        /// Whether writes are refused.
        read_only: bool,
    }
}
