//! The subcommands of every app, and the way from the arguments to one of them.

mod chart;
mod convert;
mod generate;
mod help;
#[cfg(feature = "server")]
mod kubeconfig;
mod manifests;
mod migrate;
#[cfg(feature = "http")]
mod status;
#[cfg(feature = "store")]
mod transfer;
mod types;
mod values;

use std::process::ExitCode;

use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use tracing::level_filters::LevelFilter;

use super::App;
use super::bundle::{Flags, Shell};
use super::failure::{CommandResult, Failure};
use super::run::{Run, Surroundings};
use super::terminal::{self, LogFlags};

#[derive(Subcommand)]
enum Builtin {
    /// Runs the controllers, on the embedded store, etcd or Kubernetes
    Run(Box<Run>),
    Convert(convert::Convert),
    Manifests(Box<manifests::Manifests>),
    #[cfg(feature = "store")]
    Export(Box<transfer::Export>),
    #[cfg(feature = "store")]
    Import(Box<transfer::Import>),
    Migrate(Box<migrate::Migrate>),
    #[cfg(feature = "server")]
    Kubeconfig(kubeconfig::Kubeconfig),
    /// Prints the script that completes this command line in a shell
    Completions {
        /// The shell that reads the script
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Generate(generate::Generate),
}

impl App {
    /// Runs the command line: `run`, `convert`, `manifests` and the rest. It makes its own tokio
    /// runtime.
    ///
    /// The exit code is 0 on success, 1 if something is not as desired, and 2 for bad usage or
    /// input.
    pub fn main(self) -> ExitCode {
        let matches = self.command_line().get_matches();
        let run = || {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .enable_all()
                .build()?;
            let done = runtime.block_on(self.dispatch(&matches));
            // A pass that blocks its thread must not keep the process.
            runtime.shutdown_background();
            done
        };
        run().map_or_else(Failure::report, |()| ExitCode::SUCCESS)
    }

    pub(super) fn command_line(&self) -> Command {
        let extensions = &self.bundle.extensions;
        let root = Builtin::augment_subcommands(Command::new(self.name.clone()));
        let root = root.mut_subcommand("run", |run| {
            let about = run.get_about().cloned().unwrap_or_default();
            let declare =
                |run: Command, flags: &Flags| (flags.declare)(run.next_help_heading(None));
            extensions
                .flags
                .iter()
                .fold(run, declare)
                .about(about)
                .long_about(None)
        });
        let added = extensions
            .commands
            .iter()
            .map(|command| (command.declare)(Command::new(command.name)));
        let root = root.subcommands(added);
        // An app may have commands of these names itself.
        let yielding = [
            chart::Chart::augment_args(Command::new("chart")),
            types::Types::augment_args(Command::new("types")),
            #[cfg(feature = "http")]
            status::StatusCommand::augment_args(Command::new(status::NAME)),
        ];
        let free: Vec<_> = yielding
            .into_iter()
            .filter(|command| root.find_subcommand(command.get_name()).is_none())
            .collect();
        let root = root.subcommands(free);
        let root = LogFlags::augment_args(root);
        help::add(
            root.subcommand_required(true).arg_required_else_help(true),
            self,
        )
    }

    async fn dispatch(self, matches: &ArgMatches) -> CommandResult {
        let logs = LogFlags::from_arg_matches(matches).map_err(Failure::usage)?;
        let (name, own) = matches
            .subcommand()
            .ok_or_else(|| Failure::usage("name a command"))?;
        if let Some(added) = self
            .bundle
            .extensions
            .commands
            .iter()
            .find(|command| command.name == name)
        {
            let _exporter = logs.install(LevelFilter::INFO, &self.name);
            return Ok((added.run)(own, Shell::new(self.name.clone()))?.await?);
        }
        #[cfg(feature = "http")]
        if name == status::NAME {
            return status::StatusCommand::from_arg_matches(own)
                .map_err(Failure::usage)?
                .run(&self.name)
                .await;
        }
        match name {
            "chart" => {
                return chart::Chart::from_arg_matches(own)
                    .map_err(Failure::usage)?
                    .run(&self);
            }
            "types" => {
                return types::Types::from_arg_matches(own)
                    .map_err(Failure::usage)?
                    .run(&self)
                    .await;
            }
            _ => {}
        }
        let command = Builtin::from_arg_matches(matches).map_err(Failure::usage)?;
        let is_quiet = matches!(&command, Builtin::Run(run) if run.is_one_off());
        let _exporter = logs.install(
            if is_quiet {
                LevelFilter::WARN
            } else {
                LevelFilter::INFO
            },
            &self.name,
        );
        match command {
            Builtin::Run(run) => run.run(self, own, Surroundings::default()).await,
            Builtin::Convert(convert) => convert.run(self.bundle.in_full().stored_kinds()),
            Builtin::Manifests(manifests) => manifests.run(&self),
            #[cfg(feature = "store")]
            Builtin::Export(export) => export.run(&self.bundle.in_full().all_kinds()).await,
            #[cfg(feature = "store")]
            Builtin::Import(import) => import.run(&self.bundle.in_full().stored_kinds()).await,
            Builtin::Generate(generate) => generate.run(&self),
            Builtin::Migrate(migrate) => migrate.run(&self).await,
            #[cfg(feature = "server")]
            Builtin::Kubeconfig(kubeconfig) => kubeconfig.run(),
            Builtin::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut self.command_line(), &self.name, &mut script);
                terminal::print([String::from_utf8_lossy(&script).into_owned()])
            }
        }
    }
}
