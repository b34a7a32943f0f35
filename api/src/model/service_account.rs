//! The identities of pods.

use trimtab::{ObjectMeta, Resource};

use super::declare::{is_unset, tight_list};
use super::{LocalObjectReference, ObjectReference};
use crate::rules;

/// Who a pod is to the API.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin)]
#[resource(short = "sa")]
#[resource(hooks = rules::SERVICE_ACCOUNT)]
#[resource(column(name = "Secrets", with = |it| it.secrets.len()))]
pub struct ServiceAccount {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The secrets that its pods may use.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub secrets: Vec<ObjectReference>,
    /// The secrets with which their images are pulled.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// Whether its pods get a token, unless they say otherwise.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub automount_service_account_token: Option<bool>,
}

impl ServiceAccount {
    /// One with only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            metadata: ObjectMeta::named(name),
            ..Self::default()
        }
    }
}
