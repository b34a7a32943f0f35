//! The page that says, for each of Kubernetes' kinds, how far a store serves it.

use trimtab_core::Kind;

use super::Catalog;
use super::markdown::{code, list, table};

/// What the API server and the node agent do with a kind, and what nothing does. By plural.
const NOTES: [(&str, &str, &str); 30] = [
    (
        "apiservices",
        "",
        "No request is passed on to another server.",
    ),
    (
        "certificatesigningrequests",
        "",
        "Nothing is approved or signed.",
    ),
    ("clusterrolebindings", "RBAC", ""),
    ("clusterroles", "RBAC", ""),
    ("componentstatuses", "", "There are none."),
    (
        "configmaps",
        "node agent",
        "Real nodes read them for variables, and mount none.",
    ),
    (
        "customresourcedefinitions",
        "API server",
        "A `TestCluster` only stores them.",
    ),
    ("events", "expiry", ""),
    (
        "horizontalpodautoscalers",
        "",
        "There are no metrics, so nothing is scaled.",
    ),
    (
        "ingresses",
        "",
        "Nothing routes traffic, or gives it an address.",
    ),
    ("leases", "leader election", ""),
    ("limitranges", "admission", ""),
    (
        "mutatingwebhookconfigurations",
        "admission",
        "A `TestCluster` calls no webhook.",
    ),
    ("namespaces", "admission, deletion", ""),
    ("networkpolicies", "", "No traffic is filtered."),
    (
        "nodes",
        "scheduling, node agent",
        "No address range is allocated.",
    ),
    ("poddisruptionbudgets", "eviction", ""),
    (
        "priorityclasses",
        "admission",
        "The scheduler orders pods by priority, and preempts none.",
    ),
    ("resourceclaims", "", "No device is allocated."),
    ("resourcequotas", "", "No quota is counted or enforced."),
    ("rolebindings", "RBAC", ""),
    ("roles", "RBAC", ""),
    (
        "runtimeclasses",
        "",
        "A pod gets no overhead or node selector from its class.",
    ),
    (
        "secrets",
        "node agent",
        "Real nodes read them for variables, and mount none. One of the type `kubernetes.io/service-account-token` gets no token.",
    ),
    (
        "serviceaccounts",
        "tokens",
        "A pod gets no token, and may name an account that is missing.",
    ),
    (
        "services",
        "address and port allocation",
        "Nothing routes traffic, and no load balancer is made.",
    ),
    (
        "storageclasses",
        "admission, `trimtab-provisioner`",
        "Parameters are not read.",
    ),
    (
        "validatingadmissionpolicies",
        "admission",
        "Its status stays empty, and audit annotations go nowhere.",
    ),
    (
        "validatingadmissionpolicybindings",
        "admission",
        "The action `Audit` writes to the log.",
    ),
    (
        "validatingwebhookconfigurations",
        "admission",
        "A `TestCluster` calls no webhook.",
    ),
];

/// `served` are the kinds of a store, and `catalog` has the controllers.
pub(crate) fn page(served: &[Kind], catalog: &Catalog) -> String {
    let row = |kind: &Kind| {
        let (_, others, note) = NOTES
            .into_iter()
            .find(|(plural, ..)| *plural == kind.plural())
            .unwrap_or_default();
        let touches = |access: &trimtab_controller::__private::Access| {
            access.kind == *kind && access.role == trimtab_controller::__private::Role::Owned
        };
        let acting = catalog
            .controllers
            .iter()
            .filter(|spec| spec.kind == *kind || spec.field_access.iter().any(touches));
        let names: std::collections::BTreeSet<_> = acting.map(|spec| code(spec.name)).collect();
        let acted_on = list(
            names
                .into_iter()
                .chain((!others.is_empty()).then(|| others.to_owned())),
        );
        // The API server adds the rules of definitions.
        let has_rules =
            !kind.spec().hooks.is_empty() || kind.plural() == "customresourcedefinitions";
        [
            kind.name().to_owned(),
            code(kind.api_version()),
            if kind.spec().read_only { "no" } else { "yes" }.to_owned(),
            if has_rules {
                "yes"
            } else {
                "types and metadata"
            }
            .to_owned(),
            if acted_on.is_empty() {
                "**no**".to_owned()
            } else {
                acted_on
            },
            note.to_owned(),
        ]
    };
    let rows: Vec<_> = served
        .iter()
        .filter(|kind| kind.spec().builtin)
        .map(row)
        .collect();
    format!(
        "<!-- {} -->\n# Kubernetes' kinds\n\nEvery store and every test cluster serves these. A validated kind has Kubernetes' defaults and validation. \
         Names in code are\ncontrollers, which run in the `trimtab` binary and with `control_plane()`. A kind that nothing acts on is only stored.\n\n{}",
        super::NOTICE,
        table(
            [
                "Kind",
                "Version",
                "Stored",
                "Validated",
                "Acted on by",
                "Limits"
            ],
            rows
        ),
    )
}
