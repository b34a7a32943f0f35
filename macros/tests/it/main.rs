//! The integration tests of the macros.

mod controller;

/// Each file under `ui` must fail to compile, with the messages beside it. `TRYBUILD=overwrite`
/// renews those.
#[test]
fn mistakes_are_explained() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
