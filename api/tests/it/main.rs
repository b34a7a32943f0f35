//! The integration tests of the built-in kinds.

mod binding;
mod differential;
mod old_objects;
mod paths;
mod preparation;
mod words;
