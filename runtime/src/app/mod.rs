//! An operator as a program.

mod backend;
mod builder;
pub mod cli;
mod commands;
mod failure;
mod input;
mod run;
mod selection;
mod signals;
mod terminal;
mod varying;

pub use builder::{App, Bundle};
