//! Compiles and runs the Rust in the manual.

#[doc = include_str!("../../docs/reference/attributes.md")]
struct Attributes;

#[doc = include_str!("../../docs/write/versions.md")]
struct Versions;

#[doc = include_str!("../../docs/test/testing.md")]
struct Testing;

#[doc = include_str!("../../docs/test/kube-rs.md")]
struct KubeRs;

#[doc = include_str!("../../README.md")]
struct Readme;

#[doc = include_str!("../../docs/learn/tutorial.md")]
struct Tutorial;

#[doc = include_str!("../../docs/write/external-systems.md")]
struct OutsideSystems;

#[doc = include_str!("../../docs/write/children.md")]
struct Children;

#[doc = include_str!("../../docs/write/pods.md")]
struct Pods;

#[doc = include_str!("../../docs/write/admission.md")]
struct Admission;

#[doc = include_str!("../../docs/write/hosting.md")]
struct Hosting;
