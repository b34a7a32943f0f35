//! The rules of LimitRanges.

use std::collections::BTreeSet;

use serde_json::Value;

use super::edit::Json;
use super::field::Field;
use super::formats::label_key;
use super::plain::Rules;
use super::pod::{container_resource_name, is_exclusive_resource, round_resources};

pub(crate) const LIMIT_RANGE: Rules = Rules {
    defaults: |range| {
        range.edit("spec", |spec| {
            spec.list_mut("limits").iter_mut().for_each(defaults)
        })
    },
    // It needs no name.
    prepare: |range, _| {
        range.edit("metadata", |metadata| {
            metadata.fill("name", metadata["uid"].clone())
        })
    },
    check: |range| {
        let mut seen = BTreeSet::new();
        range.get("spec").each("limits", |limit| {
            let type_ = limit.get("type");
            type_
                .always(type_name)
                .distinct(&mut seen, type_.text().to_owned());
            check(limit);
        });
    },
    ..Rules::without_generations("limitrange")
};

const RATIO: &str = "maxLimitRequestRatio";
const LISTS: [&str; 5] = ["min", "max", "default", "defaultRequest", RATIO];

/// A list, one that it may not exceed, and which of them is at fault if it does.
const ORDER: [(&str, &str, &str); 6] = [
    ("min", "max", "min"),
    ("min", "defaultRequest", "defaultRequest"),
    ("defaultRequest", "max", "defaultRequest"),
    ("defaultRequest", "default", "defaultRequest"),
    ("min", "default", "default"),
    ("default", "max", "default"),
];

fn defaults(limit: &mut Value) {
    LISTS
        .iter()
        .for_each(|list| limit.edit(list, round_resources));
    if limit["type"] != "Container" {
        return;
    }
    for (list, from) in [
        ("default", "max"),
        ("defaultRequest", "default"),
        ("defaultRequest", "min"),
    ] {
        for (name, amount) in limit[from].as_object().cloned().into_iter().flatten() {
            limit.within(list, |list| list.fill(&name, amount));
        }
    }
}

fn type_name(name: &str) -> Result<(), &'static str> {
    label_key(name)?;
    let is_known =
        name.contains('/') || matches!(name, "Pod" | "Container" | "PersistentVolumeClaim");
    is_known
        .then_some(())
        .ok_or("must be a standard limit type or fully qualified")
}

fn resource_name(name: &str) -> Result<(), &'static str> {
    const COUNTED: [&str; 10] = [
        "pods",
        "resourcequotas",
        "services",
        "replicationcontrollers",
        "secrets",
        "configmaps",
        "persistentvolumeclaims",
        "services.nodeports",
        "services.loadbalancers",
        "storage",
    ];
    label_key(name)?;
    let amount = ["requests.", "limits."]
        .iter()
        .find_map(|side| name.strip_prefix(side));
    if name.contains('/') || COUNTED.contains(&name) || name == "requests.storage" {
        return Ok(());
    }
    container_resource_name(amount.unwrap_or(name))
}

fn check(limit: Field) {
    let type_ = limit.value["type"].text();
    let format = if matches!(type_, "Pod" | "Container") {
        container_resource_name
    } else {
        resource_name
    };
    let mut names = BTreeSet::new();
    for list in LISTS {
        if type_ == "Pod" && list.starts_with("default") {
            limit
                .get(list)
                .forbidden_if(true, "may not be specified when `type` is 'Pod'");
            continue;
        }
        for (name, amount) in limit.get(list).entries() {
            amount.format_of(name, format);
            names.insert(name.to_owned());
        }
    }
    if type_ == "PersistentVolumeClaim"
        && !limit.get("min").has("storage")
        && !limit.get("max").has("storage")
    {
        limit.get("limits").required(
            "either minimum or maximum storage value is required, but neither was provided",
        );
    }
    names.iter().for_each(|name| amounts(limit, name));
}

fn amounts(limit: Field, name: &str) {
    let is_ignored = |list: &str| limit.value["type"] == "Pod" && list.starts_with("default");
    let amount = |list: &str| {
        limit
            .get(list)
            .key(name)
            .quantity()
            .filter(|_| !is_ignored(list))
    };
    for (lower, upper, culprit) in ORDER {
        if let Some((low, high)) = amount(lower)
            .zip(amount(upper))
            .filter(|(low, high)| low > high)
        {
            limit.get(culprit).key(name).invalid(format_args!(
                "{lower} value {low} is greater than {upper} value {high}"
            ));
        }
    }
    if let Some(ratio) = amount(RATIO).map(|ratio| ratio.nanos() as f64 / 1e9) {
        let bounds = amount("min").zip(amount("max"));
        let is_beyond =
            bounds.is_some_and(|(min, max)| ratio > max.nanos() as f64 / min.nanos() as f64);
        limit
            .get(RATIO)
            .key(name)
            .must(ratio >= 1.0, "is less than 1")
            .must(!is_beyond, "is greater than max/min");
    }
    let differ = amount("default")
        .zip(amount("defaultRequest"))
        .is_some_and(|(limit, request)| limit != request);
    limit.get("defaultRequest").key(name).must(
        !differ || !is_exclusive_resource(name),
        "must equal the default, since this resource cannot be overcommitted",
    );
}
