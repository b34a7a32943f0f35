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

mod launch;
mod shell;

use std::sync::Arc;

use clap::{ArgMatches, Args, Command};
use futures::future::BoxFuture;

pub use self::launch::Launch;
pub use self::shell::Shell;
use super::Bundle;
pub use super::commands::duration;
use crate::Result;
use crate::controller::Registration;

/// What a bundle adds to the command line.
#[derive(Clone, Default)]
pub(crate) struct Extensions {
    pub(super) flags: Vec<Flags>,
    pub(super) commands: Vec<Subcommand>,
    pub(super) on_request: Vec<Registration>,
}

#[derive(Clone)]
pub(super) struct Flags {
    pub(super) declare: fn(Command) -> Command,
    pub(super) apply: Arc<ApplyFlags>,
}

#[derive(Clone)]
pub(super) struct Subcommand {
    pub(super) name: &'static str,
    pub(super) declare: fn(Command) -> Command,
    pub(super) run: Arc<RunSubcommand>,
}

type ApplyFlags = dyn Fn(&ArgMatches, &mut Launch) -> Result<()> + Send + Sync;
type RunSubcommand = dyn Fn(&ArgMatches, Shell) -> Result<BoxFuture<'static, Result<()>>> + Send + Sync;

impl Extensions {
    pub(super) fn extend(&mut self, other: Self) {
        self.flags.extend(other.flags);
        self.commands.extend(other.commands);
        self.on_request.extend(other.on_request);
    }
}

impl Bundle {
    /// Adds flags to `run`. `apply` is called before anything is opened, and its error means exit code 2.
    ///
    /// Tests and simulations have no command line, so they must give what `apply` would.
    pub fn flags<F: Args>(mut self, apply: impl Fn(F, &mut Launch) -> Result<()> + Send + Sync + 'static) -> Self {
        let apply =
            Arc::new(move |matches: &ArgMatches, launch: &mut Launch| apply(F::from_arg_matches(matches)?, launch));
        self.extensions.flags.push(Flags { declare: F::augment_args, apply });
        self
    }

    /// Adds a subcommand, whose help is the doc comment of `A`. Its error means exit code 1.
    pub fn command<A: Args, R: Future<Output = Result<()>> + Send + 'static>(
        mut self,
        name: &'static str,
        run: impl Fn(A, Shell) -> R + Send + Sync + 'static,
    ) -> Self {
        let run: Arc<RunSubcommand> =
            Arc::new(move |matches, shell| Ok(Box::pin(run(A::from_arg_matches(matches)?, shell))));
        self.extensions.commands.push(Subcommand { name, declare: A::augment_args, run });
        self
    }

    /// Adds a bundle whose controllers run only if `--controllers` or [`Launch::enable`] names them.
    pub fn on_request(mut self, mut other: Self) -> Self {
        self.extensions.on_request.append(&mut other.controllers);
        self.with(other)
    }
}
