//! Which writes a webhook, a policy or a binding is for.

use serde_json::Value;
use trimtab_admission::{Attributes, Operation};
use trimtab_core::Key;
use trimtab_core::resource::Selector;
use trimtab_fields::{Activation, Cost, Expression};
use trimtab_store::registry::Registry;

use crate::json::{self, Json};

pub(super) fn operation(attributes: &Attributes) -> &'static str {
    match attributes.operation {
        Operation::Create => "CREATE",
        Operation::Update => "UPDATE",
        Operation::Delete(_) => "DELETE",
        Operation::Subresource { .. }
            if matches!(
                attributes.request.write.action,
                trimtab_core::backend::Action::Create(_)
            ) =>
        {
            "CREATE"
        }
        Operation::Subresource { .. } => "UPDATE",
    }
}

/// What can always be written, so that a configuration that refuses everything can be removed, and
/// this process keeps its Lease until then.
pub(super) fn is_exempt(attributes: &Attributes) -> bool {
    let (kind, request) = (attributes.kind(), &attributes.request);
    kind.group() == "admissionregistration.k8s.io" && kind.spec().builtin
        || (kind.id() == "leases.coordination.k8s.io"
            && !request.is_external
            && request.write.controller.is_none())
}

pub(super) struct Matcher {
    rules: Vec<Value>,
    excluded: Vec<Value>,
    is_exact: bool,
    /// One that is invalid selects nothing.
    namespaces: Option<Selector>,
    objects: Option<Selector>,
}

impl Matcher {
    /// From a webhook, or from a policy's or a binding's `MatchResources`.
    pub(super) fn new(source: &Value, rules: Vec<Value>) -> Self {
        Self {
            rules,
            excluded: source["excludeResourceRules"].list().to_vec(),
            is_exact: source["matchPolicy"] == "Exact",
            namespaces: json::selector(&source["namespaceSelector"]),
            objects: json::selector(&source["objectSelector"]),
        }
    }

    /// The `apiVersion` in which the rules cover the write: its own, or else another of its kind.
    pub(super) fn version<'a>(&self, attributes: &Attributes<'a>) -> Option<&'a str> {
        let (kind, own) = (attributes.kind(), attributes.request.version());
        let others = kind
            .spec()
            .versions
            .iter()
            .filter(|version| !version.flat)
            .map(|version| version.api_version.as_str());
        let equivalent = [kind.api_version()]
            .into_iter()
            .chain(others)
            .filter(|_| !self.is_exact);
        let mut versions = [own].into_iter().chain(equivalent);
        let covered =
            |rules: &[Value], version| rules.iter().any(|rule| covers(rule, version, attributes));
        if versions
            .clone()
            .any(|version| covered(&self.excluded, version))
        {
            return None;
        }
        versions.find(|version| covered(&self.rules, version))
    }

    /// Whether the selectors choose the write's namespace, and its old or new object.
    pub(super) fn selects(&self, registry: &Registry, attributes: &Attributes) -> bool {
        let (Some(namespaces), Some(objects)) = (&self.namespaces, &self.objects) else {
            return false;
        };
        let mut states = attributes.object.iter().chain(&attributes.old);
        let in_namespace = match attributes.kind() {
            _ if namespaces.is_empty() => true,
            kind if kind.id() == "namespaces" => states
                .clone()
                .next()
                .is_some_and(|it| namespaces.matches(&json::labels(it))),
            kind if !kind.is_namespaced() => true,
            _ => registry
                .peek_at("namespaces", &Key::cluster(attributes.key().namespace()))
                .is_some_and(|it| namespaces.matches(&json::labels(&it.shared_value()))),
        };
        in_namespace
            && (objects.is_empty() || states.any(|object| objects.matches(&json::labels(object))))
    }
}

fn covers(rule: &Value, api_version: &str, attributes: &Attributes) -> bool {
    let (kind, subresource) = (
        attributes.kind(),
        attributes.request.subresource().unwrap_or_default(),
    );
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let is_resource = |text: &str| {
        let (resource, part) = text.split_once('/').unwrap_or((text, ""));
        ["*", kind.plural()].contains(&resource) && ["*", subresource].contains(&part)
    };
    let other_scope = if kind.is_namespaced() {
        "Cluster"
    } else {
        "Namespaced"
    };
    rule["operations"].covers(operation(attributes))
        && rule["apiGroups"].covers(group)
        && rule["apiVersions"].covers(version)
        && rule["resources"].texts().any(is_resource)
        && rule["scope"] != other_scope
        && (rule["resourceNames"].list().is_empty()
            || rule["resourceNames"]
                .texts()
                .any(|name| name == attributes.key().name()))
}

/// An expression of a stored configuration. One that does not compile fails when it is run.
pub(super) struct Compiled {
    pub(super) source: String,
    expression: Result<Expression, String>,
}

impl Compiled {
    pub(super) fn new(source: &Value) -> Self {
        Self {
            source: source.text().trim().to_owned(),
            expression: Expression::compile(source.text()),
        }
    }

    pub(super) fn run(&self, activation: &Activation, cost: &mut Cost) -> Result<Value, String> {
        let result = self
            .expression
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|expression| activation.evaluate(expression, cost));
        result.map_err(|why| format!("expression '{}' resulted in error: {why}", self.source))
    }
}

pub(super) struct Conditions(Vec<Compiled>);

impl Conditions {
    pub(super) fn new(conditions: &Value) -> Self {
        Self(
            conditions
                .list()
                .iter()
                .map(|condition| Compiled::new(&condition["expression"]))
                .collect(),
        )
    }

    /// A false one outweighs the errors of the others.
    pub(super) fn hold(&self, activation: &Activation) -> Result<bool, String> {
        let (mut cost, mut verdict) = (Cost::default(), Ok(true));
        for condition in &self.0 {
            match condition.run(activation, &mut cost) {
                Ok(Value::Bool(true)) => {}
                Ok(_) => return Ok(false),
                Err(why) => verdict = verdict.and(Err(why)),
            }
        }
        verdict
    }
}
