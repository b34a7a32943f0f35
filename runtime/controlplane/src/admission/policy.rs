//! ValidatingAdmissionPolicies and their bindings.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_admission::Attributes;
use trimtab_core::backend::{ApiResult, Document, versions};
use trimtab_core::{ApiError, ApiReason, Key};
use trimtab_fields::{Activation, Cost, Expression};
use trimtab_store::registry::Registry;

use super::matching::{Compiled, Conditions, Matcher, is_exempt};
use super::review::Review;
use crate::derived::Derived;
use crate::json::{self, Json};
use crate::rbac::Rbac;

struct Policy {
    spec: Value,
    matcher: Matcher,
    conditions: Conditions,
    variables: Vec<(String, Expression)>,
    /// Each expression, with that of its message.
    validations: Vec<(Compiled, Compiled)>,
}

struct Binding {
    name: String,
    spec: Value,
    matcher: Matcher,
}

/// Why a policy does not admit a write.
struct Failure {
    message: String,
    reason: ApiReason,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self {
            message,
            reason: ApiReason::Invalid,
        }
    }
}

pub(super) struct Policies {
    policies: Derived<BTreeMap<String, Policy>>,
    bindings: Derived<Vec<Binding>>,
}

fn specs(documents: Vec<Document>) -> impl Iterator<Item = (String, Value)> {
    documents.into_iter().map(|it| {
        (
            it.key().name().to_owned(),
            it.shared_value()["spec"].clone(),
        )
    })
}

impl Policies {
    pub(super) fn new() -> Self {
        Self {
            policies: Derived::new(
                "validatingadmissionpolicies.admissionregistration.k8s.io",
                |all| {
                    specs(all)
                        .map(|(name, spec)| (name, Policy::new(spec)))
                        .collect()
                },
            ),
            bindings: Derived::new(
                "validatingadmissionpolicybindings.admissionregistration.k8s.io",
                |all| specs(all).map(Binding::new).collect(),
            ),
        }
    }

    pub(super) fn validate(
        &self,
        registry: &Registry,
        rbac: &Rbac,
        attributes: &mut Attributes,
    ) -> ApiResult<()> {
        let Some(bindings) = self
            .bindings
            .get(registry)
            .filter(|_| !is_exempt(attributes))
        else {
            return Ok(());
        };
        let Some(policies) = self.policies.get(registry) else {
            return Ok(());
        };
        for binding in bindings.iter() {
            let Some((name, policy)) = policies.get_key_value(binding.spec["policyName"].text())
            else {
                continue;
            };
            let matched = |matcher: &Matcher| {
                matcher
                    .version(attributes)
                    .filter(|_| matcher.selects(registry, attributes))
            };
            let Some(version) =
                matched(&policy.matcher).filter(|_| matched(&binding.matcher).is_some())
            else {
                continue;
            };
            let review = Review::new(attributes)?.into_version(attributes, version)?;
            let (actions, by) = (
                &binding.spec["validationActions"],
                format!(
                    "ValidatingAdmissionPolicy '{name}' with binding '{}'",
                    binding.name
                ),
            );
            for Failure { message, reason } in policy.judge(
                (registry, rbac),
                binding,
                &review,
                attributes.key().namespace(),
            ) {
                if actions.covers("Deny") {
                    let why = format!("{by} denied request: {message}");
                    let refusal = ApiError::new(reason, attributes.forbidden(&why))
                        .about(attributes.kind(), attributes.key().name());
                    return Err(refusal.with_status_patch(json!({ "details": { "kind": attributes.kind().plural(), "causes": [{ "message": why }] } })));
                }
                if actions.covers("Audit") {
                    tracing::info!(
                        "{by} failed for {} {}: {message:?}",
                        attributes.kind(),
                        attributes.key()
                    );
                }
                attributes.request.warnings.extend(
                    actions
                        .covers("Warn")
                        .then(|| format!("Validation failed for {by}: {message}")),
                );
            }
        }
        Ok(())
    }
}

impl Binding {
    fn new((name, spec): (String, Value)) -> Self {
        let rules = match spec["matchResources"]["resourceRules"].list() {
            [] => vec![
                json!({ "operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"] }),
            ],
            rules => rules.to_vec(),
        };
        Self {
            name,
            matcher: Matcher::new(&spec["matchResources"], rules),
            spec,
        }
    }
}

impl Policy {
    fn new(spec: Value) -> Self {
        let variable = |it: &Value| {
            Some((
                it["name"].text().to_owned(),
                Expression::compile(it["expression"].text()).ok()?,
            ))
        };
        Self {
            matcher: Matcher::new(
                &spec["matchConstraints"],
                spec["matchConstraints"]["resourceRules"].list().to_vec(),
            ),
            conditions: Conditions::new(&spec["matchConditions"]),
            variables: spec["variables"]
                .list()
                .iter()
                .filter_map(variable)
                .collect(),
            validations: spec["validations"]
                .list()
                .iter()
                .map(|it| {
                    (
                        Compiled::new(&it["expression"]),
                        Compiled::new(&it["messageExpression"]),
                    )
                })
                .collect(),
            spec,
        }
    }

    /// An error counts as a failure unless the policy says to ignore it.
    fn failed(&self, why: String) -> Option<Failure> {
        (self.spec["failurePolicy"] != "Ignore").then(|| why.into())
    }

    fn judge(
        &self,
        (registry, rbac): (&Registry, &Rbac),
        binding: &Binding,
        review: &Review,
        namespace: &str,
    ) -> Vec<Failure> {
        let all = match self.params(registry, &binding.spec["paramRef"], namespace) {
            Ok(all) => all,
            Err(why) => {
                return Vec::from_iter(self.failed(format!("failed to configure binding: {why}")));
            }
        };
        let namespace = registry
            .peek_at("namespaces", &Key::cluster(namespace))
            .map(|it| it.shared_value())
            .unwrap_or_default();
        let failures = all.iter().flat_map(|params| {
            let values = [("params", &**params), ("namespaceObject", &*namespace)];
            review.evaluate((registry, rbac), &values, &self.variables, |activation| {
                self.failures(activation)
            })
        });
        failures.collect()
    }

    fn failures(&self, activation: &Activation) -> Vec<Failure> {
        match self.conditions.hold(activation) {
            Ok(true) => {}
            other => return Vec::from_iter(other.err().and_then(|why| self.failed(why))),
        }
        let mut cost = Cost::default();
        let all = self.validations.iter().zip(self.spec["validations"].list());
        let failures = all.filter_map(|((expression, message), entry)| {
            match expression.run(activation, &mut cost) {
                Ok(Value::Bool(true)) => None,
                Err(why) => self.failed(why),
                Ok(_) => {
                    let computed = message.run(activation, &mut cost).unwrap_or_default();
                    let mut given =
                        [computed.text().trim(), entry["message"].text().trim()].into_iter();
                    let message = given
                        .find(|text| !text.is_empty() && !text.contains('\n'))
                        .map_or_else(
                            || format!("failed expression: {}", expression.source),
                            str::to_owned,
                        );
                    Some(Failure {
                        message,
                        reason: ApiReason::from_status(422, entry["reason"].text()),
                    })
                }
            }
        });
        failures.collect()
    }

    /// The policy runs once for each of these.
    fn params(
        &self,
        registry: &Registry,
        reference: &Value,
        namespace: &str,
    ) -> Result<Vec<Arc<Value>>, String> {
        let Some(wanted) = self.spec.get("paramKind").filter(|_| !reference.is_null()) else {
            return Ok(vec![Arc::default()]);
        };
        let version = wanted["apiVersion"].text();
        let kind = registry
            .served()
            .into_iter()
            .find(|kind| wanted["kind"] == kind.name() && versions::find(kind, version).is_ok());
        let kind = kind.ok_or_else(|| {
            format!(
                "failed to find resource referenced by paramKind: '{version}, Kind={}'",
                wanted["kind"].text()
            )
        })?;
        let namespace = match (kind.is_namespaced(), reference["namespace"].as_str().unwrap_or(namespace)) {
            (true, "") => return Err("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources".to_owned()),
            (true, namespace) => namespace,
            (false, _) => "",
        };
        let found = match reference["name"].as_str() {
            Some(name) => Vec::from_iter(registry.peek(&kind, &Key::new(namespace, name))),
            None => registry.peek_all(kind.id(), Some(namespace)),
        };
        let selector =
            json::selector(&reference["selector"]).ok_or("the selector of paramRef is invalid")?;
        let found = found
            .iter()
            .map(Document::shared_value)
            .filter(|params| selector.matches(&json::labels(params)));
        let found = found.map(|params| {
            versions::from_hub(&kind, version, (*params).clone())
                .map(Arc::new)
                .map_err(|error| error.to_string())
        });
        match found.collect::<Result<Vec<_>, _>>()? {
            none if none.is_empty() && reference["parameterNotFoundAction"] == "Deny" => Err(
                "no params found for policy binding with `Deny` parameterNotFoundAction".to_owned(),
            ),
            found => Ok(found),
        }
    }
}
