//! What objects are made of: metadata, kinds, selectors and the rules for writing them.

#[doc(no_inline)]
pub use serde_json::Value;
#[doc(inline)]
pub use trimtab_core::resource::{
    AsRead, ByteStream, Condition, ConditionStatus, Conditions, ExecChunk, FieldSelector,
    HasStatus, Hooks, IntOrString, Key, Kind, LabelSelector, Meta, NodeRule, Object, ObjectMeta,
    OwnerReference, Quantity, QuantityError, Requirement, Resource, Rest, Room, Selector,
    SelectorError, Serving, StreamRequest, Time, TimeError, Transaction, UnknownWord, Violation,
    ViolationKind, Violations, names,
};
