//! Compiles and runs the Rust in the manual.

#[doc = include_str!("../../docs/attributes.md")]
struct Attributes;

#[doc = include_str!("../../docs/versions.md")]
struct Versions;

#[doc = include_str!("../../docs/testing.md")]
struct Testing;

#[doc = include_str!("../../README.md")]
struct Readme;

#[doc = include_str!("../../docs/tutorial.md")]
struct Tutorial;

#[doc = include_str!("../../docs/outside-systems.md")]
struct OutsideSystems;
