//! The rules of nodes.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab::resource::{Hooks, ViolationKind, Violations};

use super::edit::Json;
use super::field::Field;
use super::formats::{cidr, label_key, label_value};
use super::pod::round_resources;
use super::ratchet::judge;

pub(super) const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const AMOUNTS: [&str; 2] = ["capacity", "allocatable"];

pub(crate) struct NodeRules;

impl Hooks for NodeRules {
    fn name(&self) -> &str {
        "node"
    }

    fn counts_generations(&self) -> bool {
        false
    }

    fn keeps_status_on_create(&self) -> bool {
        true
    }

    fn prepare(&self, node: &mut Value, _: Option<&Value>) {
        node.edit("spec", |spec| {
            spec.fill("podCIDR", spec["podCIDRs"][0].clone());
            if spec["podCIDRs"][0] != spec["podCIDR"] {
                spec.set("podCIDRs", json!([spec["podCIDR"]]));
            }
        });
        node.edit("status", |status| {
            status.fill("allocatable", status["capacity"].clone());
            AMOUNTS
                .iter()
                .for_each(|name| status.edit(name, round_resources));
        });
    }

    fn validate(&self, node: &Value, old: Option<&Value>, violations: &mut Violations) {
        let defaults = |node: &mut Value| self.prepare(node, None);
        judge(node, old, violations, defaults, |node, old| {
            spec(
                node.get("spec"),
                old.map_or(&Value::Null, |old| &old["spec"]),
            );
            // Kubernetes names them as a part of the metadata.
            taints(
                node.child_with("metadata", &node.value["spec"])
                    .get("taints"),
            );
            status(node.get("status"));
        });
    }
}

fn spec(spec: Field, old: &Value) {
    spec.each("podCIDRs", |range| range.format_of(range.text(), cidr));
    for name in ["podCIDRs", "providerID", "externalID"] {
        if !old[name].is_null() && old[name] != spec.value[name] {
            spec.get(name)
                .report(ViolationKind::Forbidden, "may not change once it is set");
        }
    }
}

fn taints(taints: Field) {
    let mut seen = BTreeSet::new();
    for taint in taints.items() {
        taint.get("key").always(label_key);
        taint.get("value").format(label_value);
        taint.get("effect").needed().one_of(&TAINT_EFFECTS);
        taint.distinct(
            &mut seen,
            (
                taint.value["key"].to_string(),
                taint.value["effect"].to_string(),
            ),
        );
    }
}

fn status(status: Field) {
    let mut seen = BTreeSet::new();
    status.each("addresses", |address| {
        address.distinct(&mut seen, address.value.to_string())
    });
    for list in AMOUNTS {
        let amounts = status.get(list);
        for (name, _) in amounts.entries() {
            let amount = amounts.get(name);
            let nanos = amount.quantity().unwrap_or_default().nanos();
            amount.must(nanos >= 0, "must be greater than or equal to 0");
            amount.must(
                name != "pods" || nanos % 1_000_000_000 == 0,
                "must be an integer",
            );
        }
    }
}
