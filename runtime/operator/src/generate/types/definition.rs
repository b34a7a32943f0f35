//! A CustomResourceDefinition that types can be made of.

use serde_json::Value;
use trimtab_core::resource::names::{check_dns_label, check_dns_subdomain};
use trimtab_fields::rank_of_version;

pub(crate) struct Definition(Value);

impl Definition {
    /// The error has the field, and what is wrong with it.
    pub(crate) fn new(object: Value) -> Result<Self, (String, String)> {
        let (spec, fault) = (&object["spec"], |field: &str, why: &str| {
            Err((field.to_owned(), why.to_owned()))
        });
        if object["apiVersion"] != "apiextensions.k8s.io/v1" {
            return fault(
                "apiVersion",
                "only apiextensions.k8s.io/v1 is read; get the CRD from a cluster, or a newer release",
            );
        }
        let (group, kind) = (text(&spec["group"]), text(&spec["names"]["kind"]));
        if check_dns_subdomain(group).is_err() || !group.contains('.') {
            return fault("spec.group", "must be a domain name with a dot");
        }

        let is_word = |word: &Value| {
            check_dns_label(text(word)).is_ok()
                && text(word).starts_with(|c: char| c.is_ascii_lowercase())
        };
        let word_rule = "must be a letter and then letters, digits and dashes, in lower case";
        if !is_word(&kind.to_ascii_lowercase().into()) {
            return fault(
                "spec.names.kind",
                "must be a letter and then letters, digits and dashes",
            );
        }
        let others = ["shortNames", "categories"]
            .into_iter()
            .flat_map(|name| items(&spec["names"][name]));
        if !others
            .chain([&spec["names"]["plural"]])
            .chain(spec["names"].get("singular"))
            .all(is_word)
        {
            return fault(
                "spec.names",
                &format!("each name but the kind {word_rule}, and the plural is required"),
            );
        }
        let versions = items(&spec["versions"]);
        if versions.is_empty() {
            return fault("spec.versions", "must have a version");
        }
        for (index, version) in versions.iter().enumerate() {
            if !is_word(&version["name"])
                || versions[..index]
                    .iter()
                    .any(|other| other["name"] == version["name"])
            {
                return fault(
                    &format!("spec.versions[{index}].name"),
                    &format!("{word_rule}, and be no other version's"),
                );
            }
            if !version["schema"]["openAPIV3Schema"].is_object() {
                return fault(
                    &format!("spec.versions[{index}].schema"),
                    "must have an openAPIV3Schema",
                );
            }
        }
        Ok(Self(object))
    }

    pub(crate) fn name(&self) -> String {
        format!("{}.{}", text(&self.spec()["names"]["plural"]), self.group())
    }

    pub(crate) fn spec(&self) -> &Value {
        &self.0["spec"]
    }

    pub(super) fn metadata(&self) -> &Value {
        &self.0["metadata"]
    }

    pub(super) fn kind(&self) -> &str {
        text(&self.spec()["names"]["kind"])
    }

    pub(super) fn group(&self) -> &str {
        text(&self.spec()["group"])
    }

    /// The best to use first: served, not deprecated, and then in Kubernetes' order of priority.
    pub(super) fn versions(&self) -> Vec<&Value> {
        let mut versions: Vec<_> = items(&self.spec()["versions"]).iter().collect();
        versions.sort_by_key(|version| {
            let name = text(&version["name"]);
            (
                version["served"] != true,
                version["deprecated"] == true,
                std::cmp::Reverse(rank_of_version(name)),
                name,
            )
        });
        versions
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The fields of a schema, in the order of their names.
pub(super) fn properties(schema: &Value) -> std::collections::BTreeMap<&str, &Value> {
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, field)| (name.as_str(), field))
        .collect()
}

pub(super) fn requires(schema: &Value, name: &str) -> bool {
    items(&schema["required"]).iter().any(|other| other == name)
}
