//! Server-side apply, with what it takes for an apply to mean what it says.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Patch, Write};
use trimtab_core::resource::{Key, Object};

use super::{Client, Desired};

/// The strategies whose `rollingUpdate` the server fills in, and then refuses beside another `type`.
const STRATEGIES: [&str; 2] = ["strategy", "updateStrategy"];
const STRATEGY_MANAGER: &str = "trimtab-strategy";

impl<K: Object> Client<K> {
    /// Creates the object or sets the given fields, and takes them over from other writers.
    /// A field that the last apply set and this one leaves out is removed.
    pub async fn apply(&self, desired: impl Into<Desired<K>>) -> Result<Arc<K>, ApiError> {
        let (key, body) = self.body_of(desired.into(), &Key::cluster(""))?;
        self.apply_json(key, body).await
    }

    /// The key and body of an apply. What it lacks of a key comes from `fallback`.
    pub(crate) fn body_of(&self, desired: Desired<K>, fallback: &Key) -> ApiResult<(Key, Value)> {
        let (key, body) = desired.into_body(&self.kind, fallback)?;
        let mut body = Value::from(body);
        self.cluster.drop_unset(&self.kind, &mut body);
        if self.kind.id() == "secrets" {
            encode_string_data(&mut body);
        }
        Ok((key, body))
    }

    pub(crate) async fn apply_json(&self, key: Key, desired: Value) -> ApiResult<Arc<K>> {
        self.permit("apply")?;
        let write = |desired| Write {
            manager: Some(self.manager().to_owned()),
            ..Write::new(
                &self.kind,
                key.clone(),
                Action::Patch(Patch::Apply {
                    desired,
                    force: true,
                }),
            )
        };
        let Some(strategy) = self.strategy_without_rolling(&desired) else {
            return self.send(write(desired)).await;
        };
        let left_over = format!("spec.{strategy}.rollingUpdate");
        match self.send(write(desired.clone())).await {
            Err(error)
                if error.is(ApiReason::Invalid)
                    && error.violations().iter().any(|it| it.field == left_over) =>
            {
                Box::pin(self.switch_strategy(&key, strategy, &desired["spec"][strategy]["type"]))
                    .await?;
                self.send(write(desired)).await
            }
            answer => answer,
        }
    }

    fn strategy_without_rolling(&self, desired: &Value) -> Option<&'static str> {
        STRATEGIES
            .into_iter()
            .filter(|_| self.kind.group() == "apps")
            .find(|name| {
                let strategy = &desired["spec"][name];
                strategy["type"]
                    .as_str()
                    .is_some_and(|it| it != "RollingUpdate")
                    && strategy["rollingUpdate"].is_null()
            })
    }

    /// Nobody owns a default, so no apply can remove one.
    async fn switch_strategy(&self, key: &Key, strategy: &str, r#type: &Value) -> ApiResult<()> {
        let write = |patch| Write {
            manager: Some(STRATEGY_MANAGER.to_owned()),
            ..Write::new(&self.kind, key.clone(), Action::Patch(patch))
        };
        let patch = json!({ "spec": { strategy: { "type": r#type, "rollingUpdate": null } } });
        let switched = self.submit(write(Patch::Merge(patch))).await?.document;
        let switched = switched
            .map(|it| it.value())
            .transpose()?
            .unwrap_or_default();

        // A second owner would keep the type when a later apply leaves it out.
        let entries = switched["metadata"]["managedFields"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let ours = entries
            .iter()
            .position(|entry| entry["manager"] == STRATEGY_MANAGER);
        if let Some(index) = ours.filter(|_| entries.len() > 1) {
            let path = format!("/metadata/managedFields/{index}");
            let operations = json!([
                { "op": "test", "path": format!("{path}/manager"), "value": STRATEGY_MANAGER },
                { "op": "remove", "path": path },
            ]);
            self.submit(write(Patch::Json(operations))).await?;
        }
        Ok(())
    }
}

/// The server copies `stringData` into `data`, where nobody owns the keys and so none is ever removed.
fn encode_string_data(secret: &mut Value) {
    let encode = |(key, text): (&String, &Value)| {
        Some((
            key.clone(),
            Value::from(BASE64_STANDARD.encode(text.as_str()?)),
        ))
    };
    let encoded: Option<serde_json::Map<_, _>> = secret["stringData"]
        .as_object()
        .and_then(|plain| plain.iter().map(encode).collect());
    if let Some(data) = encoded {
        json_patch::merge(secret, &json!({ "data": data, "stringData": null }));
    }
}
