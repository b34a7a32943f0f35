//! Other versions of a kind.
//!
//! Each kind has one hub, the type that derives `Resource`; controllers see only that. Every other
//! version derives [`Convert`] and converts to and from the hub. What a version cannot hold rides
//! in one annotation, so that a read, an edit and a write through it lose nothing.
//!
//! ```
//! use trimtab::prelude::*;
//!
//! #[derive(Resource, Clone)]
//! #[resource(group = "example.com", version = "v1", also(OldSite))]
//! struct Site {
//!     metadata: ObjectMeta,
//!     hosts: Vec<String>,
//! }
//!
//! #[data]
//! #[derive(Convert)]
//! #[convert(hub = Site, version = "v1alpha1")]
//! struct OldSite {
//!     metadata: ObjectMeta,
//!     #[convert(path = hosts, with = convert::first)]
//!     host: Option<String>,
//! }
//!
//! use convert::Version;
//! let site = Site { metadata: ObjectMeta::named("shop"), hosts: vec!["a".into(), "b".into()] };
//! let mut old = OldSite::encode(&site)?;
//! old["host"] = "c".into();
//! assert_eq!(OldSite::decode(old)?.hosts, ["c", "b"]);
//! # Ok::<(), Error>(())
//! ```

#[doc(inline)]
pub use trimtab_core::convert::{
    Convert, FromHub, Version, assert_converts, assert_round_trips, first, same_json,
};
