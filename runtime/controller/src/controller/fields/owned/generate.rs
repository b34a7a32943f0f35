//! Secrets that are generated once.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::resource::{Meta, Resource};
use trimtab_core::{ApiError, env};

use super::Owned;
use super::ownership::Holder;
use crate::client::{Desired, encode};

/// Letters and digits need no quoting in a URL, a shell or SQL.
const ALPHABET: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const LENGTH: usize = 32;

impl<K: Resource> Owned<K> {
    /// A Secret in the owner's namespace, with 32 random letters and digits under each of these keys.
    ///
    /// A value that is there is never replaced, whatever a cache shows and whoever wrote it. A Secret that a user
    /// made under this name is used as it is, and stays theirs. In a test the values follow from the names.
    pub async fn generate(
        &self,
        owner: &impl Resource,
        name: &str,
        keys: &[&str],
    ) -> Result<Arc<K>, ApiError> {
        let kind = K::kind();
        if kind.id() != "secrets" {
            return Err(bad_request(format!(
                "`generate` makes Secrets, and this field holds {kind}"
            )));
        }
        let (key, mut body) = self.body_of(owner, Desired::named(name))?;
        let values_besides = |present: &Value| -> Map<String, Value> {
            let missing = keys.iter().filter(|each| present[**each].is_null());
            missing
                .map(|each| {
                    (
                        (*each).to_owned(),
                        BASE64_STANDARD
                            .encode(random_text(&format!("{key}/{each}")))
                            .into(),
                    )
                })
                .collect()
        };
        let found = match self.cache.get(&key) {
            None => self.fetch(&key).await?,
            cached => cached,
        };
        let Some(secret) = found else {
            // Unlike an apply, a create fails if another writer came first.
            body["data"] = values_besides(&Value::Null).into();
            return self.client.create_json(&key, body).await;
        };
        let missing = values_besides(&encode(&kind, &*secret)?["data"]);
        let conflict = |why: String| Err(ApiError::conflict(&kind, &key, why));
        match (
            self.ownership.holder(owner, &*secret),
            missing.keys().next(),
        ) {
            (Holder::Namesake, _) => conflict(
                "it belongs to a deleted owner of the same name, and is about to go".to_owned(),
            ),
            (Holder::Other(other), _) => conflict(format!(
                "it belongs to {other}; give this child another name"
            )),
            (_, None) => Ok(secret),
            (Holder::Nobody, Some(lacking)) => conflict(format!(
                "somebody else made it, without the key {lacking:?}; add that, or delete it"
            )),
            (Holder::Owner, Some(_)) => {
                let metadata = json!({ "resourceVersion": secret.meta().resource_version() });
                self.client
                    .merge(&key, json!({ "metadata": metadata, "data": missing }))
                    .await
            }
        }
    }
}

fn random_text(purpose: &str) -> Vec<u8> {
    let numbers = std::iter::repeat_with(env::random_for(purpose)).take(LENGTH);
    numbers
        .map(|number| ALPHABET[(number % ALPHABET.len() as u64) as usize])
        .collect()
}
