mod rules;

use std::collections::BTreeMap;

use trimtab::prelude::*;
use trimtab::resource::Rest;

use super::legacy;
use crate::model::declare::words;
use crate::{EnvVar, ObjectReference, ResourceRequirements};

/// Makes builds when an image changes, or on request.
#[derive(Resource, Clone, Debug, Default, PartialEq)]
#[resource(
    group = "build.openshift.io",
    version = "v1",
    short = "bc",
    also(legacy::BuildConfig)
)]
#[resource(hooks = rules::BuildConfigRules)]
#[resource(column(name = "Type", path = ".spec.strategy.type"), column(name = "Latest", path = status.last_version))]
pub struct BuildConfig {
    /// Its name, and the labels of its builds.
    pub metadata: ObjectMeta,
    /// What is built, and when.
    pub spec: BuildConfigSpec,
    /// The builds that it has asked for.
    pub status: BuildConfigStatus,
}

/// What a config builds, and when.
#[data(sparse)]
pub struct BuildConfigSpec {
    /// What starts a build.
    pub triggers: Vec<BuildTrigger>,
    /// The spec of its builds.
    #[serde(flatten)]
    pub build: BuildSpec,
}

/// Something that starts a build.
#[data(sparse)]
pub struct BuildTrigger {
    /// `ImageChange` or `ConfigChange`. Others are kept, and not acted on.
    #[serde(rename = "type")]
    pub type_: String,
    /// For `ImageChange`.
    pub image_change: Option<ImageTrigger>,
    /// The other fields.
    #[serde(flatten)]
    pub rest: Rest,
}

/// A tag whose new images start builds.
#[data(sparse)]
pub struct ImageTrigger {
    /// The `ImageStreamTag`; by default, the strategy's `from`.
    pub from: Option<ObjectReference>,
    /// The image that last started a build.
    #[serde(rename = "lastTriggeredImageID")]
    pub last_triggered_image_id: String,
    /// Whether new images wait.
    pub paused: bool,
}

/// The builds that a config has asked for.
#[data(sparse)]
pub struct BuildConfigStatus {
    /// The number of the newest.
    #[field(default = 0)]
    pub last_version: i64,
    /// The image that each tag last started a build with.
    pub image_change_triggers: Vec<ImageTrigger>,
    /// Those that have a number and do not exist yet.
    pub requests: Vec<BuildRequest>,
}

/// A build that is to be made.
#[data(sparse)]
pub struct BuildRequest {
    /// Its number.
    pub version: i64,
    /// Why, for people.
    pub message: String,
    /// The image that replaces the strategy's `from`, if that is what changed.
    pub image: String,
    /// Further variables for the strategy.
    pub env: Vec<EnvVar>,
}

/// One run of a builder, which makes an image.
#[derive(Resource, Clone, Debug, Default, PartialEq)]
#[resource(group = "build.openshift.io", version = "v1", also(legacy::Build), validate = rules::build)]
#[resource(column(name = "Type", path = ".spec.strategy.type"), column(name = "Status", path = status.phase))]
#[resource(column(name = "Message", path = status.message, wide), selectable(status.phase))]
pub struct Build {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// What is built.
    pub spec: BuildSpec,
    /// How far it has come.
    pub status: BuildStatus,
}

/// What is built, how, and where it goes.
#[data(sparse)]
pub struct BuildSpec {
    /// How.
    pub strategy: BuildStrategy,
    /// Where the image goes.
    pub output: BuildOutput,
    /// What the build pod needs.
    pub resources: ResourceRequirements,
    /// The identity of the build pod.
    pub service_account: String,
    /// Labels that its node must have.
    pub node_selector: BTreeMap<String, String>,
    /// How long the build pod may run.
    #[field(min = 1)]
    pub completion_deadline_seconds: Option<i64>,
    /// Why it was started.
    pub triggered_by: Vec<BuildCause>,
    /// The other fields, such as `source`, which are for the builder.
    #[serde(flatten)]
    pub rest: Rest,
}

/// Why a build was started.
#[data(sparse)]
pub struct BuildCause {
    /// For people.
    pub message: String,
    /// The other fields.
    #[serde(flatten)]
    pub rest: Rest,
}

/// How an image is built. One strategy is set.
#[data(sparse)]
pub struct BuildStrategy {
    /// Its name; by default, that of the one that is set.
    #[serde(rename = "type")]
    pub type_: String,
    /// From a Dockerfile.
    pub docker_strategy: Option<StrategySettings>,
    /// From source code and a builder image.
    pub source_strategy: Option<StrategySettings>,
    /// By an image of the user's.
    pub custom_strategy: Option<StrategySettings>,
    /// By a Jenkins server.
    pub jenkins_pipeline_strategy: Option<Rest>,
}

/// The settings of a strategy.
#[data(sparse)]
pub struct StrategySettings {
    /// The image to start from: an `ImageStreamTag` or a `DockerImage`.
    pub from: Option<ObjectReference>,
    /// Variables for the build.
    pub env: Vec<EnvVar>,
    /// The other fields, which are for the builder.
    #[serde(flatten)]
    pub rest: Rest,
}

/// Where a build's image goes.
#[data(sparse)]
pub struct BuildOutput {
    /// An `ImageStreamTag` or a `DockerImage`; if absent, nowhere.
    pub to: Option<ObjectReference>,
    /// The other fields, which are for the builder.
    #[serde(flatten)]
    pub rest: Rest,
}

/// How far a build has come.
#[data(sparse)]
pub struct BuildStatus {
    /// It only moves forward.
    #[field(default = BuildPhase::New)]
    pub phase: BuildPhase,
    /// Set it to stop the build.
    pub cancelled: bool,
    /// Why it did not complete, in one word.
    pub reason: String,
    /// Why it did not complete, for people.
    pub message: String,
    /// When its pod began to run.
    pub start_timestamp: Option<Time>,
    /// When it ended.
    pub completion_timestamp: Option<Time>,
    /// The name to which the builder pushes.
    pub output_docker_image_reference: String,
    /// The other fields.
    #[serde(flatten)]
    pub rest: Rest,
}

words! {
    /// Where a build is in its life, in order.
    pub enum BuildPhase {
        /// It has no pod yet.
        #[default]
        New = "New",
        /// Its pod has not started.
        Pending = "Pending",
        /// Its pod runs.
        Running = "Running",
        /// Its pod succeeded.
        Complete = "Complete",
        /// Its pod failed, or could not be made.
        Failed = "Failed",
        /// Its pod was deleted.
        Error = "Error",
        /// It was stopped on request.
        Cancelled = "Cancelled",
    }
}

impl BuildPhase {
    /// Whether it is final.
    pub fn has_ended(self) -> bool {
        matches!(
            self,
            Self::Complete | Self::Failed | Self::Error | Self::Cancelled
        )
    }
}

impl BuildStrategy {
    /// The name of the strategy that is set: `Docker`, `Source`, `Custom` or `JenkinsPipeline`.
    pub fn name(&self) -> Option<&'static str> {
        let settings = [
            ("Docker", &self.docker_strategy),
            ("Source", &self.source_strategy),
            ("Custom", &self.custom_strategy),
        ];
        let name = settings
            .into_iter()
            .find(|each| each.1.is_some())
            .map(|each| each.0);
        name.or(self
            .jenkins_pipeline_strategy
            .as_ref()
            .map(|_| "JenkinsPipeline"))
    }

    /// The settings of the strategy that is set.
    pub fn settings(&self) -> Option<&StrategySettings> {
        self.docker_strategy
            .as_ref()
            .or(self.source_strategy.as_ref())
            .or(self.custom_strategy.as_ref())
    }

    /// The settings of the strategy that is set.
    pub fn settings_mut(&mut self) -> Option<&mut StrategySettings> {
        self.docker_strategy
            .as_mut()
            .or(self.source_strategy.as_mut())
            .or(self.custom_strategy.as_mut())
    }

    /// The image to start from.
    pub fn base(&self) -> Option<&ObjectReference> {
        self.settings()?.from.as_ref()
    }
}

impl BuildConfigStatus {
    /// Gives a request the next number, and queues it.
    pub fn request(&mut self, request: BuildRequest) {
        self.last_version = self.last_version.saturating_add(1);
        self.requests.push(BuildRequest {
            version: self.last_version,
            ..request
        });
    }
}
