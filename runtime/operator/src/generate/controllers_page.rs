//! The reference page of controllers, with a diagram of what each reads and writes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use trimtab_controller::{ControllerSpec, Role};

use super::markdown::{code, list, table};
use super::{Catalog, resource_of};

const READS: [&str; 3] = ["get", "list", "watch"];

pub(super) fn page(catalog: &Catalog) -> String {
    let usual = catalog
        .controllers
        .iter()
        .map(|spec| section(spec, "unless `--controllers` leaves it out"));
    let sections: String = usual
        .chain(
            catalog
                .on_request
                .iter()
                .map(|spec| section(spec, "only on request")),
        )
        .collect();
    let edges: BTreeSet<String> = catalog
        .controllers
        .iter()
        .chain(&catalog.on_request)
        .flat_map(edges)
        .collect();
    let legend = "Thick arrows lead from the kind that a controller handles, dotted ones from those that it reads, \
                  and plain ones to those that it writes. Every controller may also write events.";
    format!(
        "# Controllers\n\n{legend}\n\n```mermaid\nflowchart LR\n{}```\n{sections}",
        String::from_iter(edges)
    )
}

fn edges(spec: &ControllerSpec) -> Vec<String> {
    let node = format!(
        "c_{}([\"{}\"])",
        spec.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
        spec.name
    );
    let mut edges = vec![format!("  {} ==> {node}\n", spec.kind.name())];
    for access in spec
        .field_access
        .iter()
        .filter(|access| access.role != Role::Events)
    {
        let kind = access.kind.name();
        if access.kind != spec.kind && access.verbs.iter().any(|verb| READS.contains(verb)) {
            edges.push(format!("  {kind} -.-> {node}\n"));
        }
        if access.verbs.iter().any(|verb| !READS.contains(verb)) {
            let label = access.subresource.unwrap_or(if access.role == Role::Owned {
                "owns"
            } else {
                "writes"
            });
            edges.push(format!("  {node} -->|{label}| {kind}\n"));
        }
    }
    edges
}

fn section(spec: &ControllerSpec, runs: &str) -> String {
    let pacing = spec.pacing;
    let facts = [
        ("Runs", runs.to_owned()),
        (
            "Only objects with",
            list(
                [spec.labels, spec.fields]
                    .into_iter()
                    .filter(|text| !text.is_empty())
                    .map(code),
            ),
        ),
        ("Finalizer", spec.finalizer.map(code).unwrap_or_default()),
        ("Retries an ordinary error", spec.retry.to_string()),
        (
            "Back-off",
            format!(
                "{} to {}",
                time(pacing.min_backoff),
                time(pacing.max_backoff)
            ),
        ),
        (
            "Retries over all keys",
            format!("{} a second, {} at once", pacing.per_second, pacing.burst),
        ),
        ("Resync", spec.resync.map(time).unwrap_or_default()),
        (
            "Passes",
            format!(
                "{} at once, each for at most {}",
                spec.workers,
                time(spec.timeout)
            ),
        ),
    ];
    let facts = facts
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| format!("- {name}: {text}\n"));
    let (name, kind) = (spec.name, spec.kind.name());
    format!(
        "\n## {name} ({kind})\n\n{}\n\n{}\n{}",
        spec.description,
        String::from_iter(facts),
        rights(spec)
    )
}

fn rights(spec: &ControllerSpec) -> String {
    let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
    for access in spec
        .access()
        .iter()
        .filter(|access| !access.verbs.is_empty())
    {
        verbs
            .entry(resource_of(access))
            .or_default()
            .extend(access.verbs.iter().map(ToString::to_string));
    }
    for rule in &spec.rules {
        for resource in rule.resources {
            let named = if rule.names.is_empty() {
                (*resource).to_owned()
            } else {
                format!("{resource} ({})", rule.names.join(", "))
            };
            verbs
                .entry(named)
                .or_default()
                .extend(rule.verbs.iter().map(ToString::to_string));
        }
    }
    table(
        ["Resource", "Verbs"],
        verbs
            .into_iter()
            .map(|(resource, verbs)| [code(resource), list(verbs)]),
    )
}

fn time(duration: Duration) -> String {
    format!(
        "{:#}",
        jiff::SignedDuration::try_from(duration).unwrap_or(jiff::SignedDuration::MAX)
    )
}
