//! Other versions of a kind, each of which converts to and from the hub version.

mod checks;
mod containers;
#[doc(hidden)]
pub mod expansion;
mod kept;
mod sample;
#[doc(hidden)]
pub mod version;

pub use checks::{assert_converts, assert_round_trips};
pub use trimtab_macros::Convert;
pub use version::Version;

use crate::Result;

/// Made from a hub, or from a part of one. `#[convert(one_way)]` derives only this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not convert from `{Hub}`",
    note = "give both fields one type, derive `Convert` for `{Self}`, or name a module with `#[convert(with = ..)]`"
)]
pub trait FromHub<Hub>: Sized {
    /// Converts from the hub.
    fn down(hub: &Hub) -> Result<Self>;
}

/// Converts to and from a hub, or a part of one. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not convert to `{Hub}`",
    note = "give both fields one type, derive `Convert` for `{Self}`, or name a module with `#[convert(with = ..)]`"
)]
pub trait Convert<Hub>: FromHub<Hub> {
    /// Converts to the hub. `previous` has what was kept when this value was read, for all that it
    /// cannot hold.
    fn up(self, previous: Option<&Hub>) -> Result<Hub>;
}

/// For `#[convert(with = ..)]`: an optional value that became the first of a list.
pub mod first {
    use crate::Result;

    /// The first item.
    pub fn down<T: Clone>(hub: &[T]) -> Result<Option<T>> {
        Ok(hub.first().cloned())
    }

    /// The value, then the items that followed the first. Without a value, the list is empty.
    pub fn up<T: Clone + PartialEq>(old: Option<T>, previous: Option<&Vec<T>>) -> Result<Vec<T>> {
        let Some(first) = old else {
            return Ok(Vec::new());
        };
        let others = previous
            .into_iter()
            .flatten()
            .skip(1)
            .filter(|other| **other != first);
        Ok(std::iter::once(&first).chain(others).cloned().collect())
    }
}

/// For `#[convert(with = ..)]`: two types that have the same JSON, such as numbers of different
/// widths.
pub mod same_json {
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    use crate::Result;

    /// Reads the hub's JSON as the other type.
    pub fn down<Hub: Serialize, Old: DeserializeOwned>(hub: &Hub) -> Result<Old> {
        Ok(serde_json::from_value(serde_json::to_value(hub)?)?)
    }

    /// Reads the value's JSON as the hub's type.
    pub fn up<Hub: DeserializeOwned, Old: Serialize>(
        old: Old,
        _previous: Option<&Hub>,
    ) -> Result<Hub> {
        down(&old)
    }
}

/// Defines a test for each of the given versions, which converts seeded random objects there and
/// back.
///
/// `round_trip!(old_website: v1alpha1::Website)` defines the test `old_website`. See
/// [`assert_round_trips`].
///
/// [`assert_round_trips`]: crate::convert::assert_round_trips
#[macro_export]
macro_rules! round_trip {
    ($($name:ident: $version:ty),+ $(,)?) => {$(
        #[test]
        fn $name() {
            $crate::convert::assert_round_trips::<$version>();
        }
    )+};
}
