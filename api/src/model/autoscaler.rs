//! The kind that sets the replicas of another by their load.

use trimtab::resource::Quantity;
use trimtab::{ObjectMeta, Resource, Time};

use super::ReplicaCondition;
use super::declare::parts;
use crate::columns::autoscaler;
use crate::rules;

/// Scales an object so that some metrics meet their targets.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "autoscaling", version = "v2", builtin)]
#[resource(short = "hpa", category = "all")]
#[resource(hooks = rules::HORIZONTAL_POD_AUTOSCALER)]
#[resource(column(name = "Reference", with = |it| format!("{}/{}", it.spec.scale_target_ref.kind, it.spec.scale_target_ref.name)))]
#[resource(column(name = "Targets", with = autoscaler::targets))]
#[resource(column(name = "MinPods", with = |it| it.spec.min_replicas))]
#[resource(column(name = "MaxPods", with = |it| it.spec.max_replicas, type = "integer"))]
#[resource(column(name = "Replicas", with = |it| it.status.current_replicas, type = "integer"))]
pub struct HorizontalPodAutoscaler {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// What is scaled, and by what.
    #[serde(default)]
    pub spec: HorizontalPodAutoscalerSpec,
    /// What was last measured and decided.
    #[serde(default)]
    pub status: HorizontalPodAutoscalerStatus,
}

parts! {
    /// What an autoscaler scales, and by what.
    pub struct HorizontalPodAutoscalerSpec as "autoscaling-v2.HorizontalPodAutoscalerSpec" {
        /// An object with the scale subresource.
        scale_target_ref: CrossVersionObjectReference,
        /// The fewest replicas.
        min_replicas: i32 = 1,
        /// The most.
        max_replicas: i32 = 0,
        /// The one that asks for the most replicas decides. The default is 80% of the requested
        /// CPU.
        metrics: Vec<MetricSpec>,
    }

    /// Names an object in the same namespace.
    pub struct CrossVersionObjectReference as "autoscaling-v2.CrossVersionObjectReference" {
        /// Its group and version.
        api_version: String,
        /// Its kind.
        kind: String,
        /// Its name.
        name: String,
    }

    /// A metric and its target. It has exactly one source, which may be in `rest`.
    pub struct MetricSpec as "autoscaling-v2.MetricSpec" {
        /// `Resource`, `ContainerResource`, `Pods`, `Object` or `External`.
        #[serde(rename = "type")]
        type_: String,
        /// The use of a resource by the pods.
        resource: Option<ResourceMetricSource>,
    }

    /// The use of a resource by some pods.
    pub struct ResourceMetricSource as "autoscaling-v2.ResourceMetricSource" {
        /// Such as `cpu`.
        name: String,
        /// What it should be.
        target: MetricTarget,
    }

    /// What a metric should be.
    pub struct MetricTarget as "autoscaling-v2.MetricTarget" {
        /// `Utilization`, `AverageValue` or `Value`.
        #[serde(rename = "type")]
        type_: String,
        /// The mean of the pods, in percent of their requests.
        average_utilization: Option<i32>,
        /// The mean of the pods.
        average_value: Option<Quantity>,
        /// The whole.
        value: Option<Quantity>,
    }

    /// What an autoscaler last measured and decided.
    pub struct HorizontalPodAutoscalerStatus as "autoscaling-v2.HorizontalPodAutoscalerStatus" {
        /// The generation that this describes.
        observed_generation: Option<i64>,
        /// When it last scaled.
        last_scale_time: Option<Time>,
        /// The replicas that it saw.
        current_replicas: i32,
        /// Those that it wants.
        desired_replicas: i32 = 0,
        /// `AbleToScale`, `ScalingActive` and `ScalingLimited`.
        conditions: Vec<ReplicaCondition>,
    }
}
