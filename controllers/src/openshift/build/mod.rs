//! The controllers that take a BuildConfig from a new image to a finished build.
//!
//! [`image_change`] and `instantiate` queue a request in the config's status, in the write that
//! gives it its number. [`configs`] makes each request a Build, [`builds`] gives that a pod, and
//! [`build_pods`] follows the pod.

mod build_pods;
mod builds;
mod configs;
mod image_change;
mod pod;

use std::collections::BTreeMap;

use trimtab::cli::Launch;
use trimtab::{Bundle, Time};
use trimtab_api::openshift::{BuildPhase, BuildStatus};

/// The image of the build pod, by strategy.
#[derive(Clone, Default)]
pub(super) struct Builders(pub(super) BTreeMap<&'static str, String>);

#[derive(clap::Args)]
#[command(next_help_heading = "OpenShift")]
struct BuilderFlags {
    /// The image that runs the builds of a strategy: Docker, Source or Custom; may be repeated
    #[arg(long, value_name = "STRATEGY=IMAGE", value_parser = builder)]
    builder: Vec<(&'static str, String)>,
}

fn builder(text: &str) -> Result<(&'static str, String), &'static str> {
    let (name, image) = text
        .split_once('=')
        .filter(|parts| !parts.1.is_empty())
        .ok_or("write it as in Docker=my/builder")?;
    let strategy = ["Docker", "Source", "Custom"]
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(name));
    Ok((
        strategy.ok_or("the strategy must be Docker, Source or Custom")?,
        image.to_owned(),
    ))
}

pub(super) fn bundle() -> Bundle {
    Bundle::new()
        .given(Builders::default())
        .flags(|flags: BuilderFlags, launch: &mut Launch| {
            launch.given(Builders(flags.builder.into_iter().collect()));
            Ok(())
        })
        .controller::<image_change::BuildImageChange>()
        .controller::<configs::BuildConfigs>()
        .controller::<builds::Builds>()
        .controller::<build_pods::BuildPods>()
}

/// Moves a build on, and never back or out of a final phase. `why` is a reason and a message.
fn advance(status: &mut BuildStatus, phase: BuildPhase, why: (&str, &str)) {
    if status.phase.has_ended() || phase <= status.phase {
        return;
    }
    let now = Time::now().whole_seconds();
    (status.phase, status.reason, status.message) = (phase, why.0.to_owned(), why.1.to_owned());
    if matches!(phase, BuildPhase::Running | BuildPhase::Complete) {
        status.start_timestamp.get_or_insert(now);
    }
    status.completion_timestamp = phase.has_ended().then_some(now);
}

const NO_REASON: (&str, &str) = ("", "");
const CANCELLED: (&str, &str) = ("CancelledBuild", "it was cancelled by the user");
