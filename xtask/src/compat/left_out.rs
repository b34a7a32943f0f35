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
pub(super) const TESTS: [(&str, &str); 2] = [
    (
        "command_line::the_tutorial_shows_the_code_that_new_writes",
        "it pins the scaffold's formatting, which is rustfmt's default now",
    ),
    (
        "node_lifecycle::simulation_of_a_lost_node_evicts_only_the_pod_that_does_not_tolerate_it",
        "it pins a wrong result: eviction while every node is silent, which Kubernetes stops",
    ),
];

/// Lines that are removed, so that the tests around them can run, each with its reason.
pub(super) const LINES: [(&str, &str); 1] = [(
    "use trimtab::__private::Specified;",
    "it is `__private`, and its method needs no import now",
)];
