//! What objects are made of: metadata, kinds, selectors and the rules for writing them.

#[doc(inline)]
pub use trimtab_core::resource::{
    ByteStream, Condition, ConditionStatus, Conditions, ExecChunk, FieldSelector, HasStatus, Hooks,
    IntOrString, Key, Kind, LabelSelector, Meta, NodeRule, Object, ObjectMeta, OwnerReference,
    Quantity, QuantityError, Requirement, Resource, Rest, Room, Selector, SelectorError, Serving,
    StreamRequest, Time, TimeError, Transaction, UnknownWord, Violation, ViolationKind, Violations,
    names,
};
