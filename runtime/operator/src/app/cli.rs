//! Adds flags and subcommands to the command line that every [`App`](crate::App) has.
//!
//! ```no_run
//! use trimtab::cli::Launch;
//!
//! #[derive(clap::Args)]
//! struct Flags {
//!     /// Where the DNS provider listens
//!     #[arg(long)]
//!     dns_url: String,
//! }
//!
//! #[derive(Clone)]
//! struct Dns(String);
//!
//! fn main() -> std::process::ExitCode {
//!     let dns = trimtab::Bundle::new().flags(|flags: Flags, launch: &mut Launch| {
//!         launch.given(Dns(flags.dns_url));
//!         Ok(())
//!     });
//!     trimtab::App::new("website").with(dns).main()
//! }
//! ```

pub use super::bundle::{Launch, Shell};
pub use super::flag_values::duration;
