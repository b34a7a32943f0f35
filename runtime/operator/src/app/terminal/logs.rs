//! Logs through `tracing`, one line for each event.

use std::io;
use std::sync::atomic::Ordering;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use trimtab_manifest::printable;

use super::spans::Exporter;
use super::{LOGS_ARE_JSON, has_colour, to_stderr};

/// The target of the span of a pass.
const PASSES: &str = "trimtab_controller::controller::retry_controller";

#[derive(clap::Args)]
#[command(about = None, next_help_heading = "Logs")]
pub(crate) struct LogFlags {
    /// What to log, such as `debug` or `warn,trimtab=info` [default: info; warn with --until-settled]
    #[arg(long, global = true, env = "TRIMTAB_LOG", value_name = "FILTER", value_parser = parse_filter)]
    log: Option<Targets>,
    /// The form of log lines and errors, which go to standard error
    #[arg(
        long,
        global = true,
        env = "TRIMTAB_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn parse_filter(text: &str) -> Result<Targets, String> {
    // A misspelt level would be taken for a target, and silence everything.
    match text
        .split(',')
        .find(|part| !part.contains('=') && part.parse::<LevelFilter>().is_err())
    {
        Some(part) => Err(format!(
            "{part:?} is not off, error, warn, info, debug, trace or TARGET=LEVEL"
        )),
        None => text
            .parse()
            .map(with_module_aliases)
            .map_err(|error| format!("{error}")),
    }
}

/// Lets `trimtab::cache` and the like stand for a module, whichever crate holds it.
fn with_module_aliases(targets: Targets) -> Targets {
    let aliases = targets.iter().filter_map(|(target, level)| {
        let path = target.strip_prefix("trimtab::")?;
        let (module, rest) = path.split_at(path.find("::").unwrap_or(path.len()));
        let target = match module {
            "cache" | "client" | "controller" | "housekeeping" | "leadership" | "offers" => {
                format!("controller::{path}")
            }
            "app" | "generate" | "migrate" => format!("operator::{path}"),
            "definitions" => format!("server::{path}"),
            "registry" => format!("store::{path}"),
            "webhook" => format!("kube::{path}"),
            "kubernetes" => format!("kube{rest}"),
            _ => path.to_owned(),
        };
        Some((format!("trimtab_{target}"), level))
    });
    let aliases: Vec<_> = aliases.collect();
    targets.with_targets(aliases)
}

impl LogFlags {
    /// Starts logging, unless the program has a subscriber of its own.
    pub(crate) fn install(self, default: LevelFilter, app_name: &str) -> Option<Exporter> {
        let (mut targets, exporter) = (
            self.log.unwrap_or(Targets::new().with_default(default)),
            Exporter::start(app_name),
        );
        if exporter.is_some() && !targets.would_enable(PASSES, &tracing::Level::INFO) {
            targets = targets.with_target(PASSES, LevelFilter::INFO);
        }
        let filtered = tracing_subscriber::registry()
            .with(exporter.as_ref().map(Exporter::layer))
            .with(targets);
        let layer = tracing_subscriber::fmt::layer().with_target(false);
        let installed = match self.log_format {
            LogFormat::Json => filtered
                .with(layer.json().flatten_event(true).with_writer(|| Line::Json))
                .try_init(),
            LogFormat::Text => {
                let fields = debug_fn(|out, field, value| {
                    match (field.name(), printable(&format!("{value:?}"))) {
                        ("message", text) => write!(out, "{text}"),
                        (name, text) => write!(out, "{name}={text}"),
                    }
                });
                let layer = layer
                    .with_ansi(has_colour())
                    .fmt_fields(fields.delimited(" "));
                filtered.with(layer.with_writer(|| Line::Text)).try_init()
            }
        };
        if installed.is_ok() {
            LOGS_ARE_JSON.store(self.log_format == LogFormat::Json, Ordering::Relaxed);
            std::panic::set_hook(Box::new(log_panic));
        }
        exporter
    }
}

/// The message of a panic may quote an object, so it takes the same way as other logs.
fn log_panic(panic: &std::panic::PanicHookInfo<'_>) {
    let place = panic
        .location()
        .map(ToString::to_string)
        .unwrap_or_default();
    super::error(&format!(
        "panicked at {place}: {}",
        panic.payload_as_str().unwrap_or_default()
    ));
    let backtrace = std::backtrace::Backtrace::capture();
    if backtrace.status() == std::backtrace::BacktraceStatus::Captured
        && !LOGS_ARE_JSON.load(Ordering::Relaxed)
    {
        to_stderr(&backtrace.to_string(), false);
    }
}

/// Takes one whole event in each write.
enum Line {
    /// Its fields are escaped already.
    Text,
    /// JSON leaves some control characters raw.
    Json,
}

impl io::Write for Line {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(bytes);
        match self {
            Self::Text => to_stderr(&line, false),
            Self::Json => to_stderr(&format!("{}\n", printable(line.trim_end())), false),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    #[test]
    fn a_filter_names_a_module_without_its_crate() {
        let filter =
            super::parse_filter("warn,trimtab::cache=debug,trimtab::kubernetes::pool=debug")
                .unwrap();
        assert!(filter.would_enable("trimtab_controller::cache::informer", &Level::DEBUG));
        assert!(filter.would_enable("trimtab_kube::pool", &Level::DEBUG));
        assert!(!filter.would_enable("trimtab_controller::client", &Level::DEBUG));
    }
}
