//! An operator as a program.

mod backend;
mod builder;
mod bundle;
pub mod cli;
mod commands;
mod failure;
mod flag_values;
mod input;
mod run;
mod running;
mod signals;
mod terminal;
mod varying;

pub use builder::App;
pub use bundle::{Bundle, RootCa};
pub use running::Running;
pub use varying::Varying;
