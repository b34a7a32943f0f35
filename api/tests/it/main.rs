//! The integration tests of the built-in kinds.

mod binding;
mod paths;
mod words;
