//! `--until-settled`.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use trimtab_controller::{Manager, Pending};

use super::{Process, report};
use crate::app::failure::{CommandResult, Failure};
use crate::app::terminal;
use crate::app::terminal::Format;

const PROGRESS_EVERY: Duration = Duration::from_millis(250);
/// Beyond this many keys with one cause, only their number is told.
const MAX_NAMED_ALIKE: usize = 20;

#[derive(clap::Args)]
pub(super) struct SettleFlags {
    /// Exits once no controller has anything left to do, and prints what exists
    #[arg(long)]
    pub(super) until_settled: bool,
    /// How long --until-settled waits, such as `90s` or `5m`
    #[arg(long, requires = "until_settled", value_name = "TIME", default_value = "60s", value_parser = duration)]
    timeout: Duration,
    /// Prints the objects themselves in place of a table; in JSON as a v1 List
    #[arg(short, long, requires = "until_settled", value_name = "FORMAT")]
    output: Option<Format>,
}

fn duration(text: &str) -> Result<Duration, String> {
    let parsed = crate::app::flag_values::duration(text).ok();
    parsed
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "write a time above zero with its unit: 90s, 5m, 1h30m".into())
}

pub(super) async fn wait_and_report(
    process: &Process<'_>,
    mut is_leading: watch::Receiver<bool>,
) -> CommandResult {
    let (flags, manager) = (&process.flags.settle, &*process.manager);
    let settled = async {
        // The sender outlives this.
        let _ = is_leading.wait_for(|leading| *leading).await;
        manager.settle().await
    };
    let settled = tokio::select! {
        biased;
        settled = timeout(flags.timeout, settled) => settled,
        never = show_progress(manager) => match never {},
    };
    let mut problems = match settled {
        Ok(pending) => describe(pending),
        Err(_) => {
            let standby = (!*is_leading.borrow())
                .then(|| "this process did not become the leader".to_owned());
            let timed_out = format!(
                "not settled after {:?}; --timeout gives more time",
                flags.timeout
            );
            [
                describe(manager.pending()),
                manager.troubles(),
                standby.into_iter().chain([timed_out]).collect(),
            ]
            .concat()
        }
    };
    match report::list(process).await {
        Ok(objects) => report::print(&objects, flags.output)?,
        Err(error) => problems.push(format!("cannot list what exists: {error}")),
    }
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Failure::all_failed(problems))
    }
}

async fn show_progress(manager: &Manager) -> Infallible {
    let (started, _progress) = (Instant::now(), terminal::ProgressGuard);
    loop {
        sleep(PROGRESS_EVERY).await;
        let doing = if manager.is_cached() {
            format!("{} objects to go", manager.unsettled())
        } else {
            "listing".into()
        };
        terminal::progress(&format!("{}s: {doing}", started.elapsed().as_secs()));
    }
}

fn describe(mut pending: Vec<Pending>) -> Vec<String> {
    pending
        .sort_by(|a, b| (a.controller, &a.reason, &a.key).cmp(&(b.controller, &b.reason, &b.key)));
    let mut lines = Vec::new();
    for alike in pending
        .chunk_by(|a, b| (a.controller, &a.reason, a.state) == (b.controller, &b.reason, b.state))
    {
        lines.extend(alike.iter().take(MAX_NAMED_ALIKE).map(Pending::to_string));
        if alike.len() > MAX_NAMED_ALIKE {
            lines.push(format!(
                "and {} more for the same reason",
                alike.len() - MAX_NAMED_ALIKE
            ));
        }
    }
    lines
}
