//! All that the command line prints: results on standard output, and the rest on standard error.

mod logs;
mod results;
#[cfg_attr(not(feature = "opentelemetry"), path = "no_spans.rs")]
mod spans;
mod table;

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

pub(super) use logs::LogFlags;
pub(crate) use results::{Format, print};
pub(super) use table::table;
use trimtab_manifest::printable;

const CLEAR_LINE: &str = "\r\x1b[K";

static PROGRESS_IS_SHOWN: AtomicBool = AtomicBool::new(false);
static LOGS_ARE_JSON: AtomicBool = AtomicBool::new(false);

fn is_interactive() -> bool {
    io::stderr().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
        && !LOGS_ARE_JSON.load(Ordering::Relaxed)
}

fn has_colour() -> bool {
    is_interactive() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub(crate) fn error(message: &str) {
    if LOGS_ARE_JSON.load(Ordering::Relaxed) {
        tracing::error!("{message}")
    } else {
        labelled("error", 31, message)
    }
}

pub(crate) fn warning(message: &str) {
    if LOGS_ARE_JSON.load(Ordering::Relaxed) {
        tracing::warn!("{message}")
    } else {
        labelled("warning", 33, message)
    }
}

fn labelled(label: &str, colour: u8, message: &str) {
    let label = if has_colour() {
        format!("\x1b[1;{colour}m{label}\x1b[0m")
    } else {
        label.to_owned()
    };
    to_stderr(&format!("{label}: {}\n", printable(message)), false);
}

/// Shows a line that the next output replaces, if a person is watching.
pub(crate) fn progress(line: &str) {
    if is_interactive() {
        // Without wrapping, as a wrapped line cannot be taken back.
        to_stderr(&format!("\x1b[?7l{}\x1b[?7h", printable(line)), true);
    }
}

fn clear_progress() {
    to_stderr("", false);
}

fn to_stderr(text: &str, is_progress: bool) {
    let mut stderr = io::stderr().lock();
    let clear = if PROGRESS_IS_SHOWN.swap(is_progress, Ordering::Relaxed) {
        CLEAR_LINE
    } else {
        ""
    };
    // There is nowhere left to report that standard error is closed.
    let _ = stderr.write_all([clear, text].concat().as_bytes());
}

/// Clears the progress line when it is dropped.
pub(super) struct ProgressGuard;

impl Drop for ProgressGuard {
    fn drop(&mut self) {
        clear_progress();
    }
}
