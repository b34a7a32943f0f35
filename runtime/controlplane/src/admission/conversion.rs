//! The conversion webhooks of CustomResourceDefinitions.

use serde_json::{Value, json};
use trimtab_admission::metadata;
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::names::{check_label_key, check_label_value};
use trimtab_core::{ApiError, ApiReason};

use super::endpoint::Caller;
use crate::json::Json;

const TIMEOUT_SECONDS: u64 = 30;
/// Keeps a review within what webhook servers take.
const MOST_OBJECTS: usize = 250;

/// Gives as many objects as it gets, in their order.
pub(super) async fn convert(
    caller: Caller<'_>,
    webhook: &Value,
    objects: Vec<Value>,
    api_version: &str,
) -> ApiResult<Vec<Value>> {
    let mut converted = Vec::with_capacity(objects.len());
    for part in objects.chunks(MOST_OBJECTS) {
        converted.extend(
            call(caller, webhook, part, api_version)
                .await
                .map_err(|why| {
                    let first = part.first().unwrap_or(&Value::Null);
                    ApiError::new(
                        ApiReason::Internal,
                        format!(
                            "conversion webhook for {}, Kind={} failed: {why}",
                            first["apiVersion"].text(),
                            first["kind"].text()
                        ),
                    )
                })?,
        );
    }
    Ok(converted)
}

async fn call(
    caller: Caller<'_>,
    webhook: &Value,
    objects: &[Value],
    api_version: &str,
) -> Result<Vec<Value>, String> {
    let request = json!({ "desiredAPIVersion": api_version, "objects": objects });
    let review = ("apiextensions.k8s.io", "ConversionReview");
    let mut response = caller
        .call(
            &webhook["clientConfig"],
            review,
            &webhook["conversionReviewVersions"],
            request,
            TIMEOUT_SECONDS,
        )
        .await?;
    if response["result"]["status"] != "Success" {
        return Err(response["result"]["message"]
            .as_str()
            .unwrap_or("response.result.status was not 'Success'")
            .to_owned());
    }
    match response["convertedObjects"].take() {
        Value::Array(converted) if converted.len() == objects.len() => converted
            .into_iter()
            .zip(objects)
            .map(|(converted, sent)| checked(converted, sent, api_version))
            .collect(),
        other => Err(format!(
            "returned {} objects, expected {}",
            other.list().len(),
            objects.len()
        )),
    }
}

/// Of the metadata, a webhook may change only labels and annotations.
fn checked(mut converted: Value, sent: &Value, api_version: &str) -> Result<Value, String> {
    if converted["apiVersion"] != api_version || converted["kind"] != sent["kind"] {
        return Err(format!(
            "returned a {} of {}, expected a {} of {api_version:?}",
            converted["kind"], converted["apiVersion"], sent["kind"]
        ));
    }
    if let Some(field) = ["name", "namespace", "uid"]
        .into_iter()
        .find(|field| metadata::text(&converted, field) != metadata::text(sent, field))
    {
        return Err(format!("returned an object with another {field}"));
    }
    let returned = std::mem::replace(&mut converted["metadata"], sent["metadata"].clone());
    for field in ["labels", "annotations"] {
        let is_valid = |(key, value): (&str, &Value)| {
            check_label_key(&key.to_ascii_lowercase()).is_ok()
                && value
                    .as_str()
                    .is_some_and(|text| field == "annotations" || check_label_value(text).is_ok())
        };
        if returned[field] != sent["metadata"][field] && !returned[field].entries().all(is_valid) {
            return Err(format!("returned invalid metadata.{field}"));
        }
        metadata::set(
            &mut converted,
            field,
            returned
                .get(field)
                .filter(|map| map.entries().next().is_some())
                .cloned(),
        );
    }
    Ok(converted)
}
