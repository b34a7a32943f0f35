//! The tests of released commits that cannot run against today's crates.

/// Modules of tests, which are emptied, each with its reason.
pub(super) const FILES: [(&str, &str); 3] = [
    (
        "macros/tests/it/controller.rs",
        "it reads the expansion's `__private` types",
    ),
    (
        "macros/tests/it/main.rs",
        "it pins the compiler's messages, which name `__private` paths",
    ),
    (
        "runtime/tests/it/layers.rs",
        "it reads the source of the one runtime crate; Cargo holds the layers now",
    ),
];

/// Single tests, which are skipped, each with its reason.
pub(super) const TESTS: [(&str, &str); 4] = [
    (
        "command_line::the_tutorial_shows_the_code_that_new_writes",
        "it pins the scaffold's formatting, which is rustfmt's default now",
    ),
    (
        "node_lifecycle::simulation_of_a_lost_node_evicts_only_the_pod_that_does_not_tolerate_it",
        "it pins a wrong result: eviction while every node is silent, which Kubernetes stops",
    ),
    (
        "derive_openapi::they_are_handled_and_owned",
        "it pins a wrong result: a Job without a container, which Kubernetes refuses",
    ),
    (
        "api_server::protocol::a_long_list_arrives_whole_or_in_pages_and_minds_the_version_asked_for",
        "it pins a wrong result: `kind` in the items of a list, which Kubernetes leaves out",
    ),
];

const ROOT_CA: &str = "each namespace has the ConfigMap `kube-root-ca.crt`, as in Kubernetes";

/// Text that is replaced, so that the tests around it can run, each with its reason.
pub(super) const EDITS: [(&str, &str, &str); 5] = [
    (
        "use trimtab::__private::Specified;",
        "",
        "it is `__private`, and its method needs no import now",
    ),
    (
        r#"assert_eq!(admin.get(CONFIG_MAPS)["items"], json!([]));"#,
        r#"assert_eq!(admin.get(&format!("{CONFIG_MAPS}?fieldSelector=metadata.name!=kube-root-ca.crt"))["items"], json!([]));"#,
        ROOT_CA,
    ),
    (
        r#"?watch=1"), &[metadata_only]"#,
        r#"?watch=1&fieldSelector=metadata.name=a"), &[metadata_only]"#,
        ROOT_CA,
    ),
    (
        r#"item["kind"] != "Lease""#,
        r#"item["kind"] != "Lease" && item["metadata"]["name"] != "kube-root-ca.crt""#,
        ROOT_CA,
    ),
    (
        r#"from_value(object["metadata"]["finalizers"].clone()).unwrap()"#,
        r#"from_value(object["metadata"]["finalizers"].clone()).unwrap_or_default()"#,
        ROOT_CA,
    ),
];
