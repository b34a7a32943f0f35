//! The rules of roles, of their bindings and of service accounts.

use serde_json::Value;

use super::edit::Json;
use super::field::Field;
use super::formats::{dns_subdomain, path_segment};
use super::labels;
use super::plain::Rules;

const GROUP: &str = "rbac.authorization.k8s.io";

pub(crate) const SERVICE_ACCOUNT: Rules = Rules {
    defaults: |account| {
        for secret in account
            .list_mut("secrets")
            .iter_mut()
            .filter_map(Value::as_object_mut)
        {
            secret.retain(|field, _| field == "name");
        }
    },
    ..Rules::without_generations("serviceaccount")
};

pub(crate) const ROLE: Rules = Rules {
    check: |role| role.each("rules", |each| rule(each, true)),
    ..Rules::without_generations("role")
};

pub(crate) const CLUSTER_ROLE: Rules = Rules {
    check: |role| {
        role.each("rules", |each| rule(each, false));
        role.with("aggregationRule", aggregation);
    },
    ..Rules::without_generations("clusterrole")
};

pub(crate) const ROLE_BINDING: Rules = Rules {
    defaults: fill_groups,
    check: |it| binding(it, true),
    check_update: keep_role,
    ..Rules::without_generations("rolebinding")
};

pub(crate) const CLUSTER_ROLE_BINDING: Rules = Rules {
    name: "clusterrolebinding",
    check: |it| binding(it, false),
    ..ROLE_BINDING
};

fn rule(rule: Field, is_namespaced: bool) {
    rule.needs(&["verbs"]);
    let urls = rule.get("nonResourceURLs");
    if urls.is_empty() {
        return rule.needs(&["apiGroups", "resources"]);
    }
    urls.must(
        !is_namespaced,
        "namespaced rules cannot apply to non-resource URLs",
    );
    urls.must(
        !["apiGroups", "resources", "resourceNames"]
            .iter()
            .any(|name| rule.has(name)),
        "rules cannot apply to both regular resources and non-resource URLs",
    );
}

fn aggregation(rule: Field) {
    for selector in rule.get("clusterRoleSelectors").needed().items() {
        labels::selector(selector);
        selector.must(
            labels::compile(selector.value).is_some(),
            "invalid label selector",
        );
    }
}

fn fill_groups(binding: &mut Value) {
    binding.within("roleRef", |role| role.fill_text("apiGroup", GROUP));
    for subject in binding.list_mut("subjects") {
        if matches!(subject["kind"].text(), "User" | "Group") {
            subject.fill_text("apiGroup", GROUP);
        }
    }
}

fn binding(binding: Field, is_namespaced: bool) {
    let role = binding.get("roleRef");
    role.get("apiGroup").one_of(&[GROUP]);
    role.get("kind").if_set_one_of(if is_namespaced {
        &["Role", "ClusterRole"]
    } else {
        &["ClusterRole"]
    });
    role.get("name").needed().format(path_segment);
    binding.each("subjects", |subject| {
        let (name, group) = (subject.get("name").needed(), subject.get("apiGroup"));
        match subject
            .get("kind")
            .if_set_one_of(&["ServiceAccount", "User", "Group"])
            .text()
        {
            "ServiceAccount" => {
                name.format(dns_subdomain);
                group.one_of(&[""]);
                if !is_namespaced {
                    subject.needs(&["namespace"]);
                }
            }
            "User" | "Group" => _ = group.one_of(&[GROUP]),
            _ => {}
        }
    });
}

fn keep_role(binding: Field, old: &Value) {
    binding.get("roleRef").must(
        binding.value["roleRef"] == old["roleRef"],
        "cannot change roleRef",
    );
}
