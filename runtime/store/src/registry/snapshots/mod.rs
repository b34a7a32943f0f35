//! Excerpts of a namespace's objects as they were at some moment, stored once for all companions
//! that refer to them.
//!
//! A series is a run of records. Each record holds the excerpts that changed since the one before,
//! so a snapshot is a series up to one of its records. When most of a series is out of date a new
//! one starts, and those that no companion refers to are removed. Records have the form of objects,
//! so they are exported and imported like any other.

mod record;
mod series;
mod take;

pub(super) use record::contract;
pub(super) use series::Snapshots;
pub(super) use take::{Wanted, guard};
