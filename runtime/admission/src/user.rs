//! Who makes a request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// As `authentication.k8s.io` has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UserInfo {
    pub username: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

impl UserInfo {
    pub const AUTHENTICATED: &str = "system:authenticated";
    pub const UNAUTHENTICATED: &str = "system:unauthenticated";
    pub const MASTERS: &str = "system:masters";
    pub const NODES: &str = "system:nodes";

    /// An authenticated user.
    pub fn new(username: impl Into<String>, groups: &[&str]) -> Self {
        let groups = groups
            .iter()
            .chain(&[Self::AUTHENTICATED])
            .map(|group| (*group).to_owned());
        Self {
            username: username.into(),
            groups: groups.collect(),
            ..Self::default()
        }
    }

    pub fn service_account(namespace: &str, name: &str) -> Self {
        let groups = [
            "system:serviceaccounts",
            &format!("system:serviceaccounts:{namespace}"),
        ];
        Self::new(format!("system:serviceaccount:{namespace}:{name}"), &groups)
    }

    /// The namespace and name in a service account's user name.
    pub fn account_of(username: &str) -> Option<(&str, &str)> {
        username
            .strip_prefix("system:serviceaccount:")?
            .split_once(':')
    }

    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }
}
