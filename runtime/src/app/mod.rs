//! An operator as a program.

mod builder;

pub use builder::{App, Bundle};
