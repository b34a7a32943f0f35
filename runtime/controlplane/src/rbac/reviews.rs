//! The status of the access and rules reviews.

use serde::Deserialize;
use serde_json::{Value, json};
use trimtab_admission::UserInfo;
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::{Violation, ViolationKind};
use trimtab_core::{ApiError, ApiReason};
use trimtab_store::registry::Registry;

use super::{Access, Identity, Rbac};
use crate::json::Json;

fn invalid(field: &str, why: &str) -> ApiError {
    let violation = Violation::new(ViolationKind::Invalid, field, why);
    ApiError::new(
        ApiReason::Invalid,
        format!("the review is invalid: {violation}"),
    )
    .with_violations(vec![violation])
}

/// Answers for `asker`, or without one for the user in the spec. `namespace` is that of a local
/// review.
pub fn access_review(
    rbac: &Rbac,
    registry: &Registry,
    spec: &Value,
    asker: Option<&Identity>,
    namespace: Option<&str>,
) -> ApiResult<Value> {
    let access = match (&spec["resourceAttributes"], &spec["nonResourceAttributes"]) {
        (attributes @ Value::Object(_), Value::Null) => Access {
            path: "",
            ..Access::from_json(attributes)
        },
        (Value::Null, attributes @ Value::Object(_)) => Access {
            verb: attributes["verb"].text(),
            path: attributes["path"].text(),
            ..Access::default()
        },
        _ => {
            return Err(invalid(
                "spec.resourceAttributes",
                "exactly one of nonResourceAttributes or resourceAttributes must be specified",
            ));
        }
    };
    if namespace.is_some_and(|namespace| namespace != access.namespace) {
        return Err(invalid(
            "spec.resourceAttributes.namespace",
            "must match metadata.namespace",
        ));
    }
    let named = Identity::from(UserInfo {
        username: spec["user"].text().to_owned(),
        ..UserInfo::deserialize(spec).unwrap_or_default()
    });
    if asker.is_none() && named.user.username.is_empty() && named.user.groups.is_empty() {
        return Err(invalid(
            "spec.user",
            "at least one of user or group must be specified",
        ));
    }
    Ok(json!({ "allowed": rbac.allows(registry, asker.unwrap_or(&named), &access) }))
}

pub fn rules_review(
    rbac: &Rbac,
    registry: &Registry,
    identity: &Identity,
    namespace: &str,
) -> Value {
    let roles = rbac.roles(registry, identity, namespace);
    let rules = roles.iter().flat_map(|role| role["rules"].list());
    let (objects, paths): (Vec<_>, Vec<_>) =
        rules.partition(|rule| rule["nonResourceURLs"].is_null());
    json!({ "resourceRules": objects, "nonResourceRules": paths, "incomplete": false })
}
