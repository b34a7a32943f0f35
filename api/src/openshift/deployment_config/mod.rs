mod rules;

use std::collections::BTreeMap;

use trimtab::prelude::*;
use trimtab::resource::Rest;

use super::legacy;
use crate::model::declare::words;
use crate::{EnvVar, IntOrString, ObjectReference, PodTemplateSpec, ResourceRequirements};

/// Rolls out each version of a pod template as a ReplicationController of its own, through a deployer pod.
#[derive(Resource, Clone, Debug, Default, PartialEq)]
#[resource(
    group = "apps.openshift.io",
    version = "v1",
    short = "dc",
    also(legacy::DeploymentConfig)
)]
#[resource(default = DeploymentConfig::fill_defaults, hooks = rules::DeploymentConfigRules)]
#[resource(scale(spec = spec.replicas, status = status.replicas))]
#[resource(column(name = "Revision", path = status.latest_version), column(name = "Desired", path = spec.replicas))]
#[resource(column(name = "Available", path = status.available_replicas))]
pub struct DeploymentConfig {
    /// Its name, and the labels of its deployments.
    pub metadata: ObjectMeta,
    /// The pods that are wanted, and when and how they are rolled out.
    pub spec: DeploymentConfigSpec,
    /// Its newest version, and its pods.
    pub status: DeploymentConfigStatus,
}

/// The pods that a config wants, and when and how it rolls them out.
#[data(sparse)]
pub struct DeploymentConfigSpec {
    /// How many.
    #[field(default = 1, min = 0)]
    pub replicas: i32,
    /// The labels of its pods; by default, the template's.
    pub selector: BTreeMap<String, String>,
    /// What they are made from. A container that a trigger feeds needs no image.
    pub template: PodTemplateSpec,
    /// How old pods give way to new ones.
    pub strategy: Strategy,
    /// What starts a new version; if absent, a change of the template.
    pub triggers: Option<Vec<DeploymentTrigger>>,
    /// How long a pod must be ready to count as available.
    #[field(min = 0)]
    pub min_ready_seconds: i32,
    /// How many old deployments are kept.
    #[field(default = 10, min = 0)]
    pub revision_history_limit: i32,
    /// Whether it has pods only during a rollout.
    pub test: bool,
    /// Whether new versions wait.
    pub paused: bool,
}

/// How old pods give way to new ones.
#[data(sparse)]
pub struct Strategy {
    /// Which way.
    #[serde(rename = "type")]
    #[field(default = StrategyType::Rolling)]
    pub type_: StrategyType,
    /// For `Rolling`.
    pub rolling_params: Option<StrategyParams>,
    /// For `Recreate`.
    pub recreate_params: Option<StrategyParams>,
    /// For `Custom`.
    pub custom_params: Option<CustomParams>,
    /// What the deployer pod needs.
    pub resources: ResourceRequirements,
    /// For the deployer and hook pods.
    pub labels: BTreeMap<String, String>,
    /// For the deployer and hook pods.
    pub annotations: BTreeMap<String, String>,
    /// How long the deployer and hook pods may run.
    #[field(default = 21600, min = 1)]
    pub active_deadline_seconds: i64,
}

words! {
    /// The ways in which old pods give way to new ones.
    pub enum StrategyType {
        /// A few at a time.
        #[default]
        Rolling = "Rolling",
        /// All old ones go before any new one is made.
        Recreate = "Recreate",
        /// As a program of the user's sees fit.
        Custom = "Custom",
    }
}

/// The settings of `Rolling` and `Recreate`.
#[data(sparse)]
pub struct StrategyParams {
    /// A rollout that makes no progress for this long has failed.
    #[field(default = 600, min = 1)]
    pub timeout_seconds: i64,
    /// Rolling: the wait between raising the new pods and lowering the old; 1 by default.
    #[field(min = 1)]
    pub update_period_seconds: Option<i64>,
    /// Rolling: the wait after a round without progress; 1 by default.
    #[field(min = 1)]
    pub interval_seconds: Option<i64>,
    /// Rolling: how many more pods than wanted there may be.
    pub max_surge: Option<IntOrString>,
    /// Rolling: how many fewer than wanted may be available.
    pub max_unavailable: Option<IntOrString>,
    /// Runs first.
    pub pre: Option<LifecycleHook>,
    /// Recreate: runs while there is no pod.
    pub mid: Option<LifecycleHook>,
    /// Runs last.
    pub post: Option<LifecycleHook>,
}

/// The program of a `Custom` strategy.
#[data(sparse)]
pub struct CustomParams {
    /// Its image; by default, the deployer's.
    pub image: String,
    /// Replaces the image's entry point.
    pub command: Vec<String>,
    /// Further variables.
    pub environment: Vec<EnvVar>,
}

/// A pod that runs at one point of a rollout.
#[data]
pub struct LifecycleHook {
    /// What its failure means.
    pub failure_policy: FailurePolicy,
    /// What it runs.
    pub exec_new_pod: HookPod,
}

words! {
    /// What the failure of a hook means.
    pub enum FailurePolicy {
        /// The deployment fails.
        #[default]
        Abort = "Abort",
        /// The deployment goes on.
        Ignore = "Ignore",
        /// It runs again until it succeeds.
        Retry = "Retry",
    }
}

/// What a hook runs.
#[data(sparse)]
pub struct HookPod {
    /// The container of the template whose image, resources and variables it has.
    pub container_name: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Variables that win over the container's.
    pub env: Vec<EnvVar>,
    /// The volumes of the template that it mounts as the container does.
    pub volumes: Vec<String>,
}

/// Something that starts a new version.
#[data(sparse)]
pub struct DeploymentTrigger {
    /// `ConfigChange`, `ImageChange` or `Manual`.
    #[serde(rename = "type")]
    pub type_: String,
    /// For `ImageChange`.
    pub image_change_params: Option<ImageChangeParams>,
}

/// Feeds containers with the newest image of a tag.
#[data(sparse)]
pub struct ImageChangeParams {
    /// Whether each new image starts a version. If not, only the first is taken.
    pub automatic: bool,
    /// The containers.
    pub container_names: Vec<String>,
    /// The `ImageStreamTag`, as `stream:tag`.
    pub from: ObjectReference,
    /// The image that was last taken.
    pub last_triggered_image: String,
}

/// The newest version of a config, and its pods.
#[data(default)]
pub struct DeploymentConfigStatus {
    /// The version that is wanted; 0 before the first.
    pub latest_version: i64,
    /// Why it was started.
    pub details: Option<DeploymentDetails>,
    /// The generation that this describes.
    pub observed_generation: i64,
    /// The pods of all its deployments.
    pub replicas: i32,
    /// Those of the newest version.
    pub updated_replicas: i32,
    /// Those that are ready.
    pub ready_replicas: i32,
    /// Those that have been ready for long enough.
    pub available_replicas: i32,
    /// How many more must become available.
    pub unavailable_replicas: i32,
    /// `Available` and `Progressing`.
    pub conditions: Conditions,
}

/// Why a version was started.
#[data(sparse)]
pub struct DeploymentDetails {
    /// For people.
    pub message: String,
    /// The triggers that fired.
    pub causes: Vec<DeploymentCause>,
}

/// A trigger that fired.
#[data(sparse)]
pub struct DeploymentCause {
    /// `ConfigChange`, `ImageChange` or `Manual`.
    #[serde(rename = "type")]
    pub type_: String,
    /// The other fields.
    #[serde(flatten)]
    pub rest: Rest,
}

impl DeploymentConfig {
    /// Fills in the defaults that a schema cannot say. A cluster without the webhook stores a config without them.
    pub fn fill_defaults(&mut self) {
        let spec = &mut self.spec;
        if spec.selector.is_empty() {
            spec.selector.clone_from(&spec.template.metadata.labels);
        }
        let on_change = || DeploymentTrigger {
            type_: "ConfigChange".to_owned(),
            image_change_params: None,
        };
        spec.triggers.get_or_insert_with(|| vec![on_change()]);
        match spec.strategy.type_ {
            StrategyType::Rolling => spec
                .strategy
                .rolling_params
                .get_or_insert_default()
                .fill_rolling_defaults(),
            StrategyType::Recreate => _ = spec.strategy.recreate_params.get_or_insert_default(),
            StrategyType::Custom | StrategyType::Other(_) => {}
        }
    }

    /// Whether a change of its template starts a new version.
    pub fn follows_its_template(&self) -> bool {
        self.spec
            .triggers
            .as_ref()
            .is_none_or(|all| all.iter().any(|trigger| trigger.type_ == "ConfigChange"))
    }

    /// Its `ImageChange` triggers.
    pub fn image_triggers(&self) -> impl Iterator<Item = &ImageChangeParams> {
        let triggers = self
            .spec
            .triggers
            .iter()
            .flatten()
            .filter(|trigger| trigger.type_ == "ImageChange");
        triggers.filter_map(|trigger| trigger.image_change_params.as_ref())
    }
}

impl StrategyParams {
    fn fill_rolling_defaults(&mut self) {
        self.update_period_seconds.get_or_insert(1);
        self.interval_seconds.get_or_insert(1);
        // One bound that is given, and lets the rollout move, is the only allowance.
        let beside = |other: &Option<IntOrString>| match other
            .as_ref()
            .and_then(|other| other.of_rounded_up(100))
        {
            None | Some(0) => IntOrString::from("25%"),
            Some(_) => IntOrString::Int(0),
        };
        let (surge, unavailable) = (beside(&self.max_unavailable), beside(&self.max_surge));
        self.max_surge.get_or_insert(surge);
        self.max_unavailable.get_or_insert(unavailable);
    }
}

impl DeploymentConfigStatus {
    /// Asks for the version after `version`, unless another trigger has done so. `cause` is a trigger's type.
    pub fn advance_from(&mut self, version: i64, cause: &str) {
        if self.latest_version == version {
            self.latest_version = version.saturating_add(1);
            let causes = vec![DeploymentCause {
                type_: cause.to_owned(),
                rest: Rest::default(),
            }];
            self.details = Some(DeploymentDetails {
                message: String::new(),
                causes,
            });
        }
    }
}
