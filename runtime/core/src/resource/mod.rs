//! What objects are made of: metadata, kinds, selectors and the rules for writing them.

pub mod api_error;
pub(crate) mod as_read;
pub(crate) mod condition;
mod desired;
pub mod difference;
mod exec;
pub mod foreign;
mod int_or_string;
pub mod json;
mod json_path;
mod key;
pub mod kind;
pub mod meta;
pub mod names;
mod object;
#[cfg(feature = "k8s-openapi-0_29")]
mod openapi;
mod quantity;
mod rest;
pub mod schema;
pub mod selector;
pub mod serving;
pub mod table;
mod time;
pub mod typed;
pub mod violation;
pub(crate) mod word;

pub use as_read::AsRead;
pub use condition::{Condition, ConditionStatus, Conditions};
pub use desired::Desired;
pub use exec::ExecChunk;
pub use int_or_string::IntOrString;
pub use key::Key;
pub use kind::{Hooks, Kind, Room, Transaction};
pub use meta::{Meta, ObjectMeta, OwnerReference};
pub use object::{HasStatus, Object, Resource};
pub use quantity::{Quantity, QuantityError};
pub use rest::Rest;
pub use selector::{FieldSelector, LabelSelector, Requirement, Selector, SelectorError};
pub use serving::{ByteStream, NodeRule, Serving, StreamRequest};
pub use time::{Time, TimeError};
pub use violation::{Violation, ViolationKind, Violations};
pub use word::UnknownWord;

/// A trait that needs `Sealed` is implemented only here, so it can gain methods.
pub mod sealed {
    pub trait Sealed {}
}
