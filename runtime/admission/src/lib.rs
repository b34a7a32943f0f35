//! The stages of a write that need no store, under kube-apiserver's names: decode, default, mutate
//! and validate. Each has a file of that name.
//!
//! `registry/write.rs` in `trimtab-store` calls them in that order, and then commits. [`Checker`]
//! calls them for an object that is not to be stored. Use this crate through `trimtab`: only what
//! that shows is kept between releases.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

mod attributes;
mod checker;
mod decode;
mod default;
pub mod deletion;
pub mod metadata;
mod mutate;
mod preconditions;
mod request;
mod scale;
pub mod size;
mod strategy;
mod subresource;
mod user;
mod validate;

pub use attributes::Attributes;
pub use checker::Checker;
pub use decode::{decode_create, decode_update};
pub use default::default;
pub use mutate::{count_generation, record_managers};
pub use request::{Authorizer, Operation, Request, WriteOptions};
pub use scale::scale_of;
pub use strategy::Strategy;
pub use subresource::write_subresource;
pub use user::UserInfo;
pub use validate::validate;
