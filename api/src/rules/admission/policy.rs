//! The rules of ValidatingAdmissionPolicies and of their bindings.

use std::collections::BTreeSet;

use super::{FAILURE_POLICIES, matching, needs_text};
use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::{dns_subdomain, is_made_of, label_key, path_segment, service_name};
use crate::rules::plain::Rules;
use crate::rules::{conditions, labels};

pub(crate) const VALIDATING_ADMISSION_POLICY: Rules = Rules {
    defaults: |policy| {
        policy.within("spec", |spec| {
            spec.fill("failurePolicy", "Fail");
            spec.edit("matchConstraints", matching::defaults);
        });
    },
    check: |it| policy(it.get("spec"), it.value["metadata"]["name"].text()),
    check_status: |policy, _| {
        let status = policy.get("status");
        conditions::check(status.get("conditions"));
        status
            .get("typeChecking")
            .each("expressionWarnings", |warning| {
                warning.needs(&["warning"]);
                needs_text(warning.get("fieldRef"));
            });
    },
    ..Rules::with_generations("validatingadmissionpolicy")
};

pub(crate) const VALIDATING_ADMISSION_POLICY_BINDING: Rules = Rules {
    defaults: |binding| {
        binding.edit("spec", |spec| {
            spec.edit("matchResources", matching::defaults)
        })
    },
    check: |it| binding(it.get("spec")),
    ..Rules::with_generations("validatingadmissionpolicybinding")
};

fn policy(spec: Field, name: &str) {
    spec.get("failurePolicy").if_set_one_of(&FAILURE_POLICIES);
    spec.with("paramKind", param_kind);
    spec.needs(&["matchConstraints"]);
    spec.with("matchConstraints", |constraints| {
        matching::check(constraints);
        constraints.needs(&["resourceRules"]);
    });
    matching::conditions(spec.get("matchConditions"));
    spec.each("variables", |variable| {
        needs_text(variable.get("name").format(identifier));
        needs_text(variable.get("expression"));
    });
    if !spec.has("validations") && !spec.has("auditAnnotations") {
        for list in ["validations", "auditAnnotations"] {
            spec.get(list)
                .required("validations or auditAnnotations must contain at least one item");
        }
    }
    spec.each("validations", validation);
    let (notes, mut keys) = (spec.get("auditAnnotations"), BTreeSet::new());
    notes.must(
        notes.items().count() <= 20,
        "must not have more than 20 auditAnnotations",
    );
    for note in notes.items() {
        let (key, value) = (note.get("key"), note.get("valueExpression"));
        key.format_of(
            &format!("{}/{}", &name[..name.floor_char_boundary(254)], key.text()),
            label_key,
        );
        key.distinct(&mut keys, key.text().to_owned());
        needs_text(value);
        if value.text().trim().len() > 5 << 10 {
            value.required("must not exceed 5120 bytes in length");
        }
    }
}

fn identifier(text: &str) -> Result<(), &'static str> {
    const RESERVED: &str = "true false null in as break const continue else for function if import \
                            let loop package namespace return var void while";
    let fits = is_made_of(text, "_")
        && !text.starts_with(char::is_numeric)
        && RESERVED.split(' ').all(|word| word != text);
    (fits || text.trim().is_empty())
        .then_some(())
        .ok_or("name is not a valid CEL identifier")
}

fn param_kind(kind: Field) {
    let version = kind.get("apiVersion").needed();
    match version.text().split_once('/') {
        None => _ = version.format(service_name),
        Some((group, own)) => {
            if !group.is_empty() {
                version.format_of(group, dns_subdomain);
            }
            version.format_of(own, service_name);
        }
    }
    kind.get("kind")
        .needed()
        .format(|name| service_name(&name.to_ascii_lowercase()));
}

fn validation(validation: Field) {
    needs_text(validation.get("expression"));
    let message = validation.get("message");
    for text in [message, validation.get("messageExpression")] {
        text.must(
            !text.text().trim().is_empty(),
            "must be non-empty if specified",
        );
    }
    message.must(
        !message.text().trim().contains('\n'),
        "message must not contain line breaks",
    );
    validation
        .get("reason")
        .if_set_one_of(&["Forbidden", "Invalid", "RequestEntityTooLarge"]);
}

fn binding(spec: Field) {
    spec.get("policyName").needed().format(dns_subdomain);
    spec.with("paramRef", param_ref);
    spec.with("matchResources", matching::check);
    let (actions, mut seen) = (spec.get("validationActions").needed(), BTreeSet::new());
    for action in actions.items() {
        action
            .if_set_one_of(&["Audit", "Deny", "Warn"])
            .distinct(&mut seen, action.text().to_owned());
    }
    actions.must(
        !seen.contains("Deny") || !seen.contains("Warn"),
        "must not contain both Deny and Warn",
    );
}

fn param_ref(params: Field) {
    let (name, selector) = (params.get("name"), params.get("selector"));
    name.format(path_segment);
    labels::selector(selector);
    match (params.has("name"), params.has("selector")) {
        (true, true) => [name, selector]
            .iter()
            .for_each(|it| it.forbidden("name and selector are mutually exclusive")),
        (false, false) => params.required("one of name or selector must be specified"),
        _ => {}
    }
    params
        .get("parameterNotFoundAction")
        .needed()
        .one_of(&["Deny", "Allow"]);
}
