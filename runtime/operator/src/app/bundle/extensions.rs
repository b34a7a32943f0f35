//! What a bundle adds to the command line.

use std::sync::Arc;

use clap::{ArgMatches, Args, Command};
use futures::future::BoxFuture;
use trimtab_controller::Registration;
use trimtab_core::Result;

use super::{Bundle, Launch, Shell};

#[derive(Clone, Default)]
pub(crate) struct Extensions {
    pub(crate) flags: Vec<Flags>,
    pub(crate) commands: Vec<Subcommand>,
    pub(crate) on_request: Vec<Registration>,
}

#[derive(Clone)]
pub(crate) struct Flags {
    pub(crate) declare: fn(Command) -> Command,
    pub(crate) apply: Arc<ApplyFlags>,
}

#[derive(Clone)]
pub(crate) struct Subcommand {
    pub(crate) name: &'static str,
    pub(crate) declare: fn(Command) -> Command,
    pub(crate) run: Arc<RunSubcommand>,
}

type ApplyFlags = dyn Fn(&ArgMatches, &mut Launch) -> Result<()> + Send + Sync;
type RunSubcommand =
    dyn Fn(&ArgMatches, Shell) -> Result<BoxFuture<'static, Result<()>>> + Send + Sync;

impl Extensions {
    pub(crate) fn extend(&mut self, other: Self) {
        self.flags.extend(other.flags);
        self.commands.extend(other.commands);
        self.on_request.extend(other.on_request);
    }
}

impl Bundle {
    /// Adds flags to `run`. `apply` is called before anything is opened, and its error means exit
    /// code 2.
    ///
    /// Tests and simulations have no command line, so they must give what `apply` would.
    pub fn flags<F: Args>(
        mut self,
        apply: impl Fn(F, &mut Launch) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let apply = Arc::new(move |matches: &ArgMatches, launch: &mut Launch| {
            apply(F::from_arg_matches(matches)?, launch)
        });
        self.extensions.flags.push(Flags {
            declare: F::augment_args,
            apply,
        });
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
        self.extensions.commands.push(Subcommand {
            name,
            declare: A::augment_args,
            run,
        });
        self
    }

    /// Adds a bundle whose controllers run only if `--controllers` or [`Launch::enable`] names
    /// them.
    pub fn on_request(mut self, mut other: Self) -> Self {
        self.extensions.on_request.append(&mut other.controllers);
        self.with(other)
    }
}
