//! One write, as an admission function sees it, and its answer.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_core::resource::{Kind, Resource, difference};
use trimtab_core::{Error, Result};

use crate::client::Permissions;
use crate::{Client, Cluster};

/// What a write does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    /// It makes the object.
    Create,
    /// It changes the object, other than through a subresource.
    Update,
    /// It deletes the object.
    Delete,
}

/// Who writes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct UserInfo {
    /// Such as `system:serviceaccount:shop:deployer`.
    pub username: String,
    /// It may be empty.
    pub uid: String,
    /// Such as `system:masters`.
    pub groups: Vec<String>,
    /// What else the authenticator says.
    pub extra: BTreeMap<String, Vec<String>>,
}

pub(super) struct Reader {
    pub(super) cluster: Cluster,
    pub(super) admission: &'static str,
    pub(super) kinds: Vec<Kind>,
}

/// A write that waits for a verdict.
#[non_exhaustive]
pub struct Review<K> {
    /// What it does.
    pub operation: Operation,
    /// The object as it would be stored, or the one that is deleted. On create it has no uid yet for a mutating
    /// function, and no name if that is generated.
    pub object: K,
    /// The stored object, unless it is a create.
    pub old: Option<K>,
    /// Who asks.
    pub user: UserInfo,
    /// Whether nothing will be stored.
    pub is_dry_run: bool,
    warnings: Vec<String>,
    reader: Reader,
}

impl<K> std::fmt::Debug for Review<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Review")
            .field("operation", &self.operation)
            .field("user", &self.user)
            .finish_non_exhaustive()
    }
}

/// What [`Review::allow`] and [`Review::deny`] give.
#[must_use]
pub struct Verdict {
    /// The object to store, or why the write is denied.
    outcome: Result<serde_json::Result<Value>, String>,
    warnings: Vec<String>,
}

impl std::fmt::Debug for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Verdict")
            .field("denial", &self.outcome.as_ref().err())
            .finish_non_exhaustive()
    }
}

impl<K: Resource> Review<K> {
    pub(super) fn read(request: &Value, reader: Reader) -> Result<Self> {
        let decode = |field: &str| {
            let mut object =
                Some(request[field].clone()).filter(|object| object["metadata"].is_object())?;
            // A client may leave it to the URL.
            if K::kind().is_namespaced() && request["namespace"].is_string() {
                object["metadata"]["namespace"] = request["namespace"].clone();
            }
            Some(
                K::deserialize(&object)
                    .map_err(|error| Error::from(error).context(format!("reading {field}"))),
            )
        };
        let old = decode("oldObject").transpose()?;
        Ok(Self {
            operation: Operation::deserialize(&request["operation"])?,
            object: decode("object")
                .transpose()?
                .or_else(|| old.clone())
                .ok_or_else(|| Error::new("the review has no object"))?,
            old,
            user: Option::deserialize(&request["userInfo"])?.unwrap_or_default(),
            is_dry_run: request["dryRun"] == true,
            warnings: Vec::new(),
            reader,
        })
    }

    /// A client that gets and lists a kind, which [`Admission::reads`](super::Admission::reads) must have named.
    pub fn client<R: Resource>(&self) -> Result<Client<R>> {
        let Reader {
            cluster,
            admission,
            kinds,
        } = &self.reader;
        if !kinds.contains(&R::kind()) {
            return Err(Error::fatal(format!(
                "the admission {admission} did not declare `.reads::<{}>()`",
                R::kind().name()
            )));
        }
        Ok(cluster.client().with_permissions(Permissions {
            manager: admission,
            allowed: vec!["get", "list"],
        }))
    }

    /// Adds a warning, which kubectl prints.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Lets the write pass, with what a mutating function has made of `object`. Fields that `K` does not model stay.
    pub fn allow(self) -> Verdict {
        Verdict {
            outcome: Ok(serde_json::to_value(self.object)),
            warnings: self.warnings,
        }
    }

    /// Refuses the write as forbidden, whatever the failure policy.
    pub fn deny(self, why: impl Into<String>) -> Verdict {
        Verdict {
            outcome: Err(why.into()),
            warnings: self.warnings,
        }
    }
}

impl Verdict {
    /// `before` is what the typed object showed of `sent`.
    pub(super) fn into_response(
        self,
        sent: &Value,
        before: &Value,
        is_mutating: bool,
    ) -> Result<Value> {
        let mut response = json!({ "allowed": self.outcome.is_ok(), "warnings": self.warnings });
        match self
            .outcome
            .map(|after| after.map(|after| (after != *before).then_some(after)))
        {
            Err(why) => {
                response["status"] = json!({ "code": 403, "reason": "Forbidden", "message": why })
            }
            Ok(Err(error)) => return Err(error.into()),
            Ok(Ok(None)) => {}
            Ok(Ok(Some(_))) if !is_mutating => {
                return Err(Error::fatal(
                    "it changed the object, which only `Admission::mutating` may",
                ));
            }
            // There is nothing to change in a delete.
            Ok(Ok(Some(_))) if sent.is_null() => {}
            Ok(Ok(Some(after))) => {
                let mut changed = sent.clone();
                difference::carry_change(&mut changed, before, after);
                let patch = Value::from(difference::json_patch(sent, &changed));
                (response["patchType"], response["patch"]) = (
                    "JSONPatch".into(),
                    BASE64_STANDARD.encode(patch.to_string()).into(),
                );
            }
        }
        Ok(response)
    }
}
