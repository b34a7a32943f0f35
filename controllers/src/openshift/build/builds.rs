use trimtab::prelude::*;
use trimtab_api::Pod;
use trimtab_api::openshift::{Build, BuildPhase, BuildStatus, ImageStream};

use super::{Builders, CANCELLED, NO_REASON, advance, pod};
use crate::openshift::{is_taken, unless_gone};

/// Gives each new build its pod.
#[derive(Controller)]
#[controller(resource = Build, name = "build", resync = "2m")]
#[controller(
    retry(within = "30m"),
    backoff(max = "1m"),
    rate(per_second = 1, burst = 10)
)]
pub(super) struct Builds {
    #[controller(labels = "openshift.io/build.name", verbs(create))]
    pods: Owned<Pod>,
    #[controller(verbs(get))]
    server: Client<Pod>,
    streams: Cache<ImageStream>,
    status: StatusWriter<Build>,
    #[controller(component = "build-controller")]
    events: Recorder,
    #[controller(given)]
    builders: Builders,
}

impl Handle for Builds {
    async fn handle(&self, build: &Build) -> Result<Outcome> {
        let (phase, why) = match build.status.phase {
            BuildPhase::Complete | BuildPhase::Cancelled => return Ok(Outcome::done()),
            BuildPhase::Failed | BuildPhase::Error => return Ok(failed(&build.status)),
            BuildPhase::New if build.status.cancelled => (BuildPhase::Cancelled, CANCELLED),
            BuildPhase::New => return self.begin(build).await,
            phase if self.has_pod(build).await? => {
                return Ok(Outcome::waiting(format!("the build is {phase:?}")));
            }
            _ if build.status.cancelled => (BuildPhase::Cancelled, CANCELLED),
            _ => (
                BuildPhase::Error,
                ("BuildPodDeleted", "its pod was deleted before it ended"),
            ),
        };
        let build = self
            .status
            .update(build, |status| advance(status, phase, why))
            .await?;
        Ok(if build.status.phase == BuildPhase::Error {
            failed(&build.status)
        } else {
            Outcome::done()
        })
    }

    async fn gave_up(&self, build: &Build, error: &Error) -> Result<()> {
        let why = ("CannotCreateBuildPod", &*error.to_string());
        Ok(unless_gone(
            self.status
                .update(build, |status| advance(status, BuildPhase::Failed, why))
                .await,
        )?)
    }
}

fn failed(status: &BuildStatus) -> Outcome {
    Outcome::waiting(format!("the build failed: {}", status.message))
}

impl Builds {
    async fn has_pod(&self, build: &Build) -> Result<bool> {
        // Only the server can say that it is gone.
        let found = match self.pods.get(pod::key(build)) {
            None => self.server.get(pod::key(build)).await?,
            cached => cached,
        };
        Ok(found.is_some_and(|found| pod::belongs_to(&found, build)))
    }

    async fn begin(&self, build: &Build) -> Result<Outcome> {
        // No image that may yet come would help a build without a builder.
        pod::builder(build, &self.builders)?;
        let resolved = pod::resolved(build, &self.streams)?;
        let created = self
            .pods
            .create(build, &pod::pod(&resolved, &self.builders)?)
            .await;
        if !(is_taken(&created) && self.has_pod(build).await?) {
            created.inspect_err(|error| {
                self.events
                    .warning(build, "FailedCreate", error.to_string())
            })?;
        }
        let mark = |status: &mut BuildStatus| {
            status
                .output_docker_image_reference
                .clone_from(&resolved.status.output_docker_image_reference);
            advance(status, BuildPhase::Pending, NO_REASON);
        };
        self.status.update(build, mark).await?;
        Ok(Outcome::waiting("the build is Pending"))
    }
}
