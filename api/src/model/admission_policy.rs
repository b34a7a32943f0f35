//! Rules in CEL that writes must keep.

use trimtab::resource::{Conditions, LabelSelector};
use trimtab::{ObjectMeta, Resource};

use super::declare::{is_unset, parts, words};
use super::{FailurePolicy, MatchPolicy, NamedExpression, RuleWithOperations};
use crate::columns::access;
use crate::rules;

/// Rules for writes, which take effect through a binding.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "admissionregistration.k8s.io", version = "v1", builtin)]
#[resource(cluster, category = "api-extensions")]
#[resource(hooks = rules::VALIDATING_ADMISSION_POLICY)]
#[resource(column(name = "Validations", with = |it| it.spec.validations.len(), type = "integer"))]
#[resource(column(name = "ParamKind", with = access::param_kind))]
pub struct ValidatingAdmissionPolicy {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The rules, and the requests that they are for.
    #[serde(default)]
    pub spec: ValidatingAdmissionPolicySpec,
    /// What a check of its expressions found.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub status: ValidatingAdmissionPolicyStatus,
}

/// Puts a policy into effect.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "admissionregistration.k8s.io", version = "v1", builtin)]
#[resource(cluster, category = "api-extensions")]
#[resource(hooks = rules::VALIDATING_ADMISSION_POLICY_BINDING)]
#[resource(column(name = "PolicyName", with = |it| &it.spec.policy_name))]
#[resource(column(name = "ParamRef", with = access::param_ref))]
pub struct ValidatingAdmissionPolicyBinding {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The policy, and where and how it applies.
    #[serde(default)]
    pub spec: ValidatingAdmissionPolicyBindingSpec,
}

parts! {
    /// The rules of a policy, and the requests that they are for.
    pub struct ValidatingAdmissionPolicySpec as "admissionregistration.ValidatingAdmissionPolicySpec" {
        /// The requests. It must be set.
        match_constraints: Option<MatchResources>,
        /// All of them must hold too.
        match_conditions: Vec<NamedExpression>,
        /// The kind of the object that expressions know as `params`.
        param_kind: Option<ParamKind>,
        /// What expressions know as `variables`.
        variables: Vec<NamedExpression>,
        /// The rules.
        validations: Vec<PolicyValidation>,
        /// What is added to the audit log.
        audit_annotations: Vec<AuditAnnotation>,
        /// What happens if an expression cannot be evaluated.
        failure_policy: FailurePolicy = FailurePolicy::Fail,
    }

    /// The requests that a policy or a binding is for.
    pub struct MatchResources as "admissionregistration.MatchResources" {
        /// Any of them must match.
        resource_rules: Vec<RuleWithOperations>,
        /// None of them may.
        exclude_resource_rules: Vec<RuleWithOperations>,
        /// Whether a rule also matches other versions of its resources.
        match_policy: MatchPolicy = MatchPolicy::Equivalent,
        /// The labels that the object's namespace must have.
        namespace_selector: LabelSelector = LabelSelector::default(),
        /// The labels that the new or the old object must have.
        object_selector: LabelSelector = LabelSelector::default(),
    }

    /// The kind of a policy's parameters.
    pub struct ParamKind as "admissionregistration.ParamKind" {
        /// Its group and version.
        api_version: String,
        /// Its name.
        kind: String,
    }

    /// One rule of a policy.
    pub struct PolicyValidation as "admissionregistration.Validation" {
        /// It must be true.
        expression: String,
        /// What a refusal says.
        message: String,
        /// Computes that instead.
        message_expression: String,
        /// `Forbidden`, `RequestEntityTooLarge` or, by default, `Invalid`.
        reason: Option<String>,
    }

    /// A note that a policy adds to the audit log.
    pub struct AuditAnnotation as "admissionregistration.AuditAnnotation" {
        /// Its key.
        key: String,
        /// Computes its value.
        value_expression: String,
    }

    /// What a check of a policy's expressions found.
    pub struct ValidatingAdmissionPolicyStatus as "admissionregistration.ValidatingAdmissionPolicyStatus" {
        /// The generation that this describes.
        observed_generation: i64,
        /// What others say of it.
        conditions: Conditions,
    }

    /// A policy, and where and how it applies.
    pub struct ValidatingAdmissionPolicyBindingSpec as "admissionregistration.ValidatingAdmissionPolicyBindingSpec" {
        /// The policy's name.
        policy_name: String,
        /// Its parameters.
        param_ref: Option<ParamRef>,
        /// Narrows the policy's requests.
        match_resources: Option<MatchResources>,
        /// What follows from a broken rule.
        validation_actions: Vec<ValidationAction>,
    }

    /// The parameters of a policy, by exactly one of `name` and `selector`.
    pub struct ParamRef as "admissionregistration.ParamRef" {
        /// The name of one object.
        name: String,
        /// Chooses objects, each of which must pass.
        selector: Option<LabelSelector>,
        /// Their namespace; by default, the request's.
        namespace: String,
        /// `Allow` or `Deny`, for when there are none.
        parameter_not_found_action: String,
    }
}

words! {
    /// What follows from a broken rule of a policy.
    pub enum ValidationAction {
        /// The request is refused.
        #[default]
        Deny = "Deny",
        /// The client is warned.
        Warn = "Warn",
        /// It is noted in the audit log.
        Audit = "Audit",
    }
}
