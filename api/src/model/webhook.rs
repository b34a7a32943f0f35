//! The servers that are asked about writes.

use trimtab::resource::LabelSelector;
use trimtab::{ObjectMeta, Resource};

use super::ByteString;
use super::declare::{is_unset, parts, tight_list, words};
use crate::rules;

/// Servers that may change or refuse a write.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "admissionregistration.k8s.io", version = "v1", builtin)]
#[resource(cluster, category = "api-extensions")]
#[resource(hooks = rules::MUTATING_WEBHOOK_CONFIGURATION)]
#[resource(column(name = "Webhooks", with = |it| it.webhooks.len(), type = "integer"))]
pub struct MutatingWebhookConfiguration {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// They are called in this order.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub webhooks: Vec<Webhook>,
}

/// Servers that may refuse a write.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "admissionregistration.k8s.io", version = "v1", builtin)]
#[resource(cluster, category = "api-extensions")]
#[resource(hooks = rules::VALIDATING_WEBHOOK_CONFIGURATION)]
#[resource(column(name = "Webhooks", with = |it| it.webhooks.len(), type = "integer"))]
pub struct ValidatingWebhookConfiguration {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// They are called at once.
    #[serde(
        default,
        skip_serializing_if = "is_unset",
        deserialize_with = "tight_list"
    )]
    pub webhooks: Vec<Webhook>,
}

parts! {
    /// A server that is asked about writes, and which.
    pub struct Webhook as "admissionregistration.MutatingWebhook" {
        /// A domain name of at least three parts.
        name: String,
        /// How it is reached.
        client_config: WebhookClientConfig,
        /// The requests that it is asked about.
        rules: Vec<RuleWithOperations>,
        /// Whether a rule also matches other versions of its resources.
        match_policy: MatchPolicy = MatchPolicy::Equivalent,
        /// The labels that the object's namespace must have.
        namespace_selector: LabelSelector = LabelSelector::default(),
        /// The labels that the new or the old object must have.
        object_selector: LabelSelector = LabelSelector::default(),
        /// All of them must hold.
        match_conditions: Vec<NamedExpression>,
        /// What happens if it gives no answer.
        failure_policy: FailurePolicy = FailurePolicy::Fail,
        /// How long it has, from 1 to 30.
        timeout_seconds: i32 = 10,
        /// `None` or `NoneOnDryRun`.
        side_effects: String,
        /// The versions of AdmissionReview that it reads, such as `v1`.
        admission_review_versions: Vec<String>,
        /// Only for a mutating one: whether it is asked again after later changes.
        reinvocation_policy: Option<ReinvocationPolicy>,
    }

    /// How a webhook is reached: by exactly one of `url` and `service`.
    pub struct WebhookClientConfig as "admissionregistration.WebhookClientConfig" {
        /// An `https` URL.
        url: Option<String>,
        /// A service of the cluster.
        service: Option<ServiceReference>,
        /// The PEM certificates that vouch for it.
        ca_bundle: ByteString,
    }

    /// The service of a webhook.
    pub struct ServiceReference as "admissionregistration.ServiceReference" {
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
        /// The path of the requests.
        path: Option<String>,
        /// Its port.
        port: i32 = 443,
    }

    /// Matches requests. `*` stands for all.
    pub struct RuleWithOperations as "admissionregistration.NamedRuleWithOperations" {
        /// `CREATE`, `UPDATE`, `DELETE` or `CONNECT`.
        operations: Vec<String>,
        /// The groups. The core group is `""`.
        api_groups: Vec<String>,
        /// The versions.
        api_versions: Vec<String>,
        /// Plurals, such as `pods` and `pods/status`.
        resources: Vec<String>,
        /// Only in a policy or its binding: the objects that are meant; by default, all.
        resource_names: Vec<String>,
        /// `Cluster`, `Namespaced` or `*`.
        scope: String = "*".to_owned(),
    }

    /// A CEL expression with a name: a condition or a variable.
    pub struct NamedExpression as "admissionregistration.MatchCondition" {
        /// Unique within its list.
        name: String,
        /// The expression.
        expression: String,
    }
}

words! {
    /// What happens to a request whose webhook or policy cannot be run.
    pub enum FailurePolicy {
        /// It is refused.
        #[default]
        Fail = "Fail",
        /// It goes ahead.
        Ignore = "Ignore",
    }

    /// Whether a rule also matches other versions of its resources.
    pub enum MatchPolicy {
        /// It does, and the object is converted.
        #[default]
        Equivalent = "Equivalent",
        /// It does not.
        Exact = "Exact",
    }

    /// Whether a mutating webhook is asked again after later ones changed the object.
    pub enum ReinvocationPolicy {
        /// It is not.
        #[default]
        Never = "Never",
        /// It is, once.
        IfNeeded = "IfNeeded",
    }
}
