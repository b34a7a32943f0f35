//! What objects are made of: metadata, kinds, selectors and the rules for writing them.

pub(crate) mod api_error;
mod condition;
#[cfg(feature = "http")]
pub(crate) mod foreign;
mod hooks;
mod int_or_string;
pub(crate) mod json;
mod json_path;
mod key;
pub(crate) mod kind;
pub(crate) mod meta;
pub mod names;
mod object;
#[cfg(feature = "k8s-openapi-0_29")]
mod openapi;
mod quantity;
mod rest;
pub(crate) mod schema;
pub(crate) mod selector;
pub(crate) mod serving;
pub(crate) mod table;
mod time;
pub(crate) mod typed;
pub(crate) mod violation;
pub(crate) mod word;

pub use condition::{Condition, ConditionStatus, Conditions};
pub use hooks::{Hooks, Room, Transaction};
pub use int_or_string::IntOrString;
pub use key::Key;
pub use kind::Kind;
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
pub(crate) mod sealed {
    pub trait Sealed {}
}
