use trimtab::prelude::*;
use trimtab_api::openshift::{Build, BuildPhase, ImageStream};
use trimtab_api::{Pod, PodPhase};

use super::{CANCELLED, NO_REASON, advance, pod};
use crate::openshift::{failure_of, import, unless_gone};

/// Moves a build's phase as its pod's moves, and stops the pod of a cancelled build.
#[derive(Controller)]
#[controller(resource = Pod, name = "build-pod", labels = "openshift.io/build.name", resync = "2m")]
#[controller(retry(limit = 60), rate(per_second = 1, burst = 10))]
pub(super) struct BuildPods {
    builds: Cache<Build>,
    #[controller(subresources(status))]
    status: Client<Build>,
    #[controller(verbs(delete))]
    pods: Client<Pod>,
    #[controller(verbs(get, update))]
    streams: Client<ImageStream>,
}

impl Handle for BuildPods {
    async fn handle(&self, pod: &Pod) -> Result<Outcome> {
        // The pod of a deleted build is collected as its child.
        let build = pod::build_of(pod)
            .and_then(|key| self.builds.get(key))
            .filter(|build| pod::belongs_to(pod, build));
        let Some(build) = build else {
            return Ok(Outcome::done());
        };
        let failure = failure_of(pod);
        let (phase, why) = match (build.status.phase, &failure, pod.status.phase) {
            (phase, ..)
                if phase == BuildPhase::Cancelled
                    || (build.status.cancelled && !phase.has_ended()) =>
            {
                self.pods.delete(pod).await?;
                (BuildPhase::Cancelled, CANCELLED)
            }
            // A new build is first to get the name of its output.
            (phase, ..) if phase.has_ended() || phase == BuildPhase::New => {
                return Ok(Outcome::done());
            }
            (_, Some(why), _) => (BuildPhase::Failed, ("GenericBuildFailed", why.as_str())),
            (.., PodPhase::Running) => (BuildPhase::Running, NO_REASON),
            (.., PodPhase::Succeeded) => {
                self.import_output(&build).await?;
                (BuildPhase::Complete, NO_REASON)
            }
            _ => return Ok(Outcome::done()),
        };
        unless_gone(
            self.status
                .update_status(&build, |status| advance(status, phase, why))
                .await,
        )?;
        Ok(Outcome::done())
    }
}

impl BuildPods {
    async fn import_output(&self, build: &Build) -> Result<()> {
        let output = build
            .spec
            .output
            .to
            .as_ref()
            .and_then(|to| ImageStream::tag_of(to, build.namespace()));
        if let Some((key, _)) = output
            && let Some(stream) = self.streams.get(key).await?
        {
            unless_gone(
                self.streams
                    .update(&stream, |stream| import::request(stream, build.uid()))
                    .await,
            )?;
        }
        Ok(())
    }
}
