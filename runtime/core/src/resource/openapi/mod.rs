//! The types of `k8s-openapi` as resources.

mod kinds;

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::ClusterResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use serde::de::DeserializeOwned;

use super::kind::KindSpec;
use super::sealed::Sealed;
use super::typed::decode;
use super::{Kind, Meta, OwnerReference, Time};

/// The fields that Kubernetes can select its own kinds by, besides name and namespace.
const SELECTABLE: [(&str, &str, &str); 10] = [
    (
        "",
        "Event",
        "involvedObject.kind involvedObject.namespace involvedObject.name involvedObject.uid \
                   involvedObject.apiVersion involvedObject.resourceVersion involvedObject.fieldPath reason \
                   reportingComponent source type",
    ),
    ("", "Namespace", "status.phase"),
    ("", "Node", "spec.unschedulable"),
    (
        "",
        "Pod",
        "spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName spec.hostNetwork \
                 status.phase status.podIP status.nominatedNodeName",
    ),
    ("", "ReplicationController", "status.replicas"),
    ("", "Secret", "type"),
    ("", "Service", "spec.clusterIP spec.type"),
    ("apps", "ReplicaSet", "status.replicas"),
    ("batch", "Job", "status.successful"),
    (
        "certificates.k8s.io",
        "CertificateSigningRequest",
        "spec.signerName",
    ),
];

impl Sealed for meta::ObjectMeta {}

static EMPTY: BTreeMap<String, String> = BTreeMap::new();

impl Meta for meta::ObjectMeta {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.uid.as_deref().unwrap_or_default()
    }

    fn resource_version(&self) -> &str {
        self.resource_version.as_deref().unwrap_or_default()
    }

    fn generation(&self) -> i64 {
        self.generation.unwrap_or_default()
    }

    fn created(&self) -> Option<Time> {
        self.creation_timestamp
            .as_ref()
            .map(|time| Time::from_unix_micros(time.0.as_microsecond()))
    }

    fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    fn labels(&self) -> &BTreeMap<String, String> {
        self.labels.as_ref().unwrap_or(&EMPTY)
    }

    fn annotations(&self) -> &BTreeMap<String, String> {
        self.annotations.as_ref().unwrap_or(&EMPTY)
    }

    fn finalizers(&self) -> &[String] {
        self.finalizers.as_deref().unwrap_or_default()
    }

    fn owners(&self) -> Cow<'_, [OwnerReference]> {
        let own = |owner: &meta::OwnerReference| OwnerReference {
            api_version: owner.api_version.clone(),
            kind: owner.kind.clone(),
            name: owner.name.clone(),
            uid: owner.uid.clone(),
            controller: owner.controller.unwrap_or_default(),
            block_owner_deletion: owner.block_owner_deletion.unwrap_or_default(),
        };
        self.owner_references.iter().flatten().map(own).collect()
    }
}

fn describe<K: k8s_openapi::Resource + DeserializeOwned + 'static>(has_status: bool) -> Kind {
    let selectable = SELECTABLE
        .iter()
        .filter(|(group, name, _)| (*group, *name) == (K::GROUP, K::KIND));
    Kind::from_spec(KindSpec {
        group: K::GROUP.to_owned(),
        version: K::VERSION.to_owned(),
        name: K::KIND.to_owned(),
        plural: K::URL_PATH_SEGMENT.to_owned(),
        namespaced: TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>(),
        has_status,
        builtin: true,
        storage_folder: (K::API_VERSION == "v1" && K::KIND == "Node").then(|| "minions".to_owned()),
        check: Some(|object| decode::<K>(object).map(drop)),
        selectable: selectable
            .flat_map(|(.., paths)| paths.split_whitespace())
            .map(str::to_owned)
            .collect(),
        ..KindSpec::default()
    })
}

/// One impl for all types would be shorter, but with it the compiler could no longer rule out that
/// any foreign type is a resource, and turning the feature on would break other impls. `inline`
/// leaves unused kinds out of the build.
macro_rules! resources {
    ($($($module:ident)::+ { $($kind:ident $(($status:ident))?),+ })+) => {$(
        const _: () = {
            use $($module)::+ as module;
            $(
                impl crate::Object for module::$kind {
                    type Meta = k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

                    #[inline]
                    fn meta(&self) -> &Self::Meta {
                        &self.metadata
                    }
                }

                impl crate::Resource for module::$kind {
                    #[inline]
                    fn kind() -> crate::Kind {
                        static KIND: std::sync::OnceLock<crate::Kind> = std::sync::OnceLock::new();
                        let has_status = !stringify!($($status)?).is_empty();
                        KIND.get_or_init(|| super::describe::<Self>(has_status)).clone()
                    }
                }

                $(impl crate::HasStatus for module::$kind {
                    type Status = module::$status;

                    #[inline]
                    fn status_mut(&mut self) -> &mut Self::Status {
                        self.status.get_or_insert_default()
                    }
                })?
            )+
        };
    )+};
}

use resources;
