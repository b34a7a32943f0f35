//! What `derive(Convert)` expands to.
//!
//! A macro sees names and not types, so three choices are left to the compiler, which prefers an
//! inherent item to a trait's: [`Pair`], [`Defaults`] and [`Probe`] each have an inherent special
//! case and a trait for all others.

#![expect(
    missing_debug_implementations,
    reason = "only expansions name these types"
)]

use std::fmt::Display;
use std::marker::PhantomData;

use super::{Convert, FromHub};
use crate::resource::{Violation, ViolationKind};
use crate::{Error, Result};

/// Puts a step before the path of a failure.
pub fn at<T>(step: impl Display, result: Result<T>) -> Result<T> {
    result.map_err(|error| {
        let mut violation = violation(&error);
        let step = step.to_string();
        let joint =
            if step.is_empty() || violation.field.is_empty() || violation.field.starts_with('[') {
                ""
            } else {
                "."
            };
        violation.field = format!("{step}{joint}{}", violation.field);
        violation.into()
    })
}

pub(super) fn violation(error: &Error) -> Violation {
    error
        .downcast_ref()
        .cloned()
        .unwrap_or_else(|| Violation::new(ViolationKind::Invalid, "", error))
}

pub fn no_counterpart<T>(variant: &str) -> Result<T> {
    Err(Violation::new(
        ViolationKind::NotSupported,
        "",
        format!("the other version has no {variant}"),
    )
    .into())
}

pub fn amended<T>(mut value: T, amend: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    amend(&mut value).map(|()| value)
}

/// Stands for a field's value in code that is only compiled.
pub fn any_value<T>() -> Option<T> {
    None
}

/// Gives a value the type of the field that a path leads to.
pub fn same_type<K, T>(_: fn(&K) -> Option<&T>, value: T) -> T {
    value
}

/// The types of a field in both versions. It is copied if they are the same.
pub struct Pair<Old, Hub>(PhantomData<(Old, Hub)>);

pub fn pair<Old, Hub>(_: Option<&Hub>) -> Pair<Old, Hub> {
    Pair(PhantomData)
}

impl<T: Clone> Pair<T, T> {
    pub fn down(self, hub: &T) -> Result<T> {
        Ok(hub.clone())
    }

    pub fn up(self, old: T, _: Option<&T>) -> Result<T> {
        Ok(old)
    }
}

pub trait ByConversion<Old, Hub>: Sized {
    fn down(self, hub: &Hub) -> Result<Old>
    where
        Old: FromHub<Hub>,
    {
        Old::down(hub)
    }

    fn up(self, old: Old, previous: Option<&Hub>) -> Result<Hub>
    where
        Old: Convert<Hub>,
    {
        old.up(previous)
    }
}

impl<Old, Hub> ByConversion<Old, Hub> for Pair<Old, Hub> {}

/// The value of a lacking field: as in its struct's default if there is one, else its type's default.
pub struct Defaults<Parent>(PhantomData<Parent>);

pub fn defaults<Parent>() -> Defaults<Parent> {
    Defaults(PhantomData)
}

impl<Parent: Default> Defaults<Parent> {
    pub fn field<T>(self, take: impl FnOnce(Parent) -> T) -> T {
        take(Parent::default())
    }
}

pub trait ByFieldDefault<Parent>: Sized {
    fn field<T: Default>(self, _: impl FnOnce(Parent) -> T) -> T {
        T::default()
    }
}

impl<Parent> ByFieldDefault<Parent> for Defaults<Parent> {}

/// Whether a type has, at any depth, fields that the hub lacks.
pub trait OwnFields {
    const ANY: bool;
}

/// Asks that of any type.
pub struct Probe<T>(PhantomData<T>);

impl<T: OwnFields> Probe<T> {
    pub const ANY: bool = T::ANY;
}

pub trait NoOwnFields {
    const ANY: bool = false;
}

impl<T> NoOwnFields for Probe<T> {}
