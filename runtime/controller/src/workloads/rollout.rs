//! Whether a child has got to where its spec says.

use serde_json::Value;
use trimtab_core::resource::{Condition, Object, Resource};

/// How far a workload, a Job or another child has come with the generation that it has.
///
/// Give it what `apply` returned. A status of an earlier generation never counts.
///
/// | Kind | It is done when |
/// |---|---|
/// | Deployment, StatefulSet, DaemonSet, ReplicaSet | all pods are of the present template, and available |
/// | Job | it is complete |
/// | Pod | it is ready, or has succeeded |
/// | PersistentVolumeClaim | it is bound |
/// | Another of Kubernetes' kinds, or a kind without a status | it exists |
/// | A custom kind with a status | its condition `Ready` holds |
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub enum Rollout {
    /// It is there.
    Done,
    /// It is on its way. The text names the object, and what it waits for.
    Progressing(String),
    /// It will not get there without a change. The text names the object, and the cause.
    Failed(String),
}

use Rollout::{Done, Failed, Progressing};

impl Rollout {
    /// Judges an object.
    pub fn of<K: Resource>(object: &K) -> Self {
        let (kind, json) = (K::kind(), serde_json::to_value(object).unwrap_or_default());
        let is_observed =
            count(&json["status"]["observedGeneration"]) >= count(&json["metadata"]["generation"]);
        let rollout = match kind.id() {
            _ if !json["metadata"]["deletionTimestamp"].is_null() => {
                Progressing("it is being deleted".to_owned())
            }
            "deployments.apps" | "statefulsets.apps" | "daemonsets.apps" | "replicasets.apps"
                if !is_observed =>
            {
                unobserved()
            }
            "deployments.apps" => deployment(&json),
            "statefulsets.apps" => stateful_set(&json),
            "daemonsets.apps" => daemon_set(&json),
            "replicasets.apps" => pods(
                &json,
                replicas(&json),
                &[("availableReplicas", "available")],
            ),
            "jobs.batch" => job(&json),
            "pods" => pod(&json),
            "persistentvolumeclaims" if json["status"]["phase"] == "Lost" => {
                Failed("its volume is lost".to_owned())
            }
            "persistentvolumeclaims" if json["status"]["phase"] != "Bound" => {
                Progressing("it is not bound".to_owned())
            }
            // `Kind::external` is marked as built in, since it needs no definition.
            _ if trimtab_fields::is_builtin(kind.api_version(), kind.name())
                || !kind.spec().has_status =>
            {
                Done
            }
            _ => custom(&json),
        };
        let named = |why| format!("{} {}: {why}", kind.name(), object.name());
        match rollout {
            Done => Done,
            Progressing(why) => Progressing(named(why)),
            Failed(why) => Failed(named(why)),
        }
    }

    /// Whether it is [`Rollout::Done`].
    pub fn is_done(&self) -> bool {
        *self == Done
    }

    /// The condition `Ready` of an owner. It holds if all its children are done, and otherwise names those that
    /// are not. Its reason is `Ready`, `Progressing` or `Failed`.
    pub fn ready(owner: &impl Object, children: impl IntoIterator<Item = Self>) -> Condition {
        let (mut failed, mut progressing) = (Vec::new(), Vec::new());
        for child in children {
            match child {
                Done => {}
                Progressing(why) => progressing.push(why),
                Failed(why) => failed.push(why),
            }
        }
        let reason = match (failed.len(), progressing.len()) {
            (0, 0) => "Ready",
            (0, _) => "Progressing",
            _ => "Failed",
        };
        let mut causes = [failed, progressing].concat();
        if causes.len() > MOST_NAMED {
            let more = causes.split_off(MOST_NAMED).len();
            causes.push(format!("and {more} more"));
        }
        Condition::new("Ready", causes.is_empty(), reason)
            .with_message(causes.join("; "))
            .observing(owner)
    }
}

const MOST_NAMED: usize = 10;

fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

fn replicas(json: &Value) -> i64 {
    json["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn unobserved() -> Rollout {
    Progressing("its controller has not seen the last change, or is not running".to_owned())
}

fn condition<'a>(json: &'a Value, r#type: &str) -> &'a Value {
    let mut all = json["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    all.find(|it| it["type"] == r#type).unwrap_or(&Value::Null)
}

fn cause(condition: &Value, otherwise: &str) -> String {
    let mut texts = ["message", "reason"]
        .into_iter()
        .filter_map(|field| condition[field].as_str());
    texts
        .find(|text| !text.is_empty())
        .unwrap_or(otherwise)
        .to_owned()
}

/// Each count of the status must have reached `wanted`, and no other pod may be left.
fn pods(json: &Value, wanted: i64, counts: &[(&str, &str)]) -> Rollout {
    let status = &json["status"];
    match counts
        .iter()
        .find(|(field, _)| count(&status[field]) < wanted)
    {
        Some((field, word)) => Progressing(format!(
            "{} of {wanted} pods are {word}",
            count(&status[field])
        )),
        None if count(&status["replicas"]) > wanted => {
            Progressing("old pods are still there".to_owned())
        }
        None => Done,
    }
}

fn deployment(json: &Value) -> Rollout {
    let progress = condition(json, "Progressing");
    match pods(
        json,
        replicas(json),
        &[
            ("updatedReplicas", "updated"),
            ("availableReplicas", "available"),
        ],
    ) {
        Progressing(_) if progress["reason"] == "ProgressDeadlineExceeded" => {
            Failed(cause(progress, ""))
        }
        rollout => rollout,
    }
}

fn stateful_set(json: &Value) -> Rollout {
    // The pods below a partition are meant to stay as they are.
    let partition = count(&json["spec"]["updateStrategy"]["rollingUpdate"]["partition"]);
    let (updated, wanted) = (
        count(&json["status"]["updatedReplicas"]),
        replicas(json).saturating_sub(partition),
    );
    if updated < wanted {
        return Progressing(format!("{updated} of {wanted} pods are updated"));
    }
    pods(json, replicas(json), &[("availableReplicas", "available")])
}

fn daemon_set(json: &Value) -> Rollout {
    let wanted = count(&json["status"]["desiredNumberScheduled"]);
    pods(
        json,
        wanted,
        &[
            ("updatedNumberScheduled", "updated"),
            ("numberAvailable", "available"),
        ],
    )
}

fn job(json: &Value) -> Rollout {
    match ["Complete", "Failed"].map(|r#type| condition(json, r#type)) {
        [complete, _] if complete["status"] == "True" => Done,
        [_, failed] if failed["status"] == "True" => Failed(cause(failed, "it has failed")),
        _ => Progressing("it has not finished".to_owned()),
    }
}

fn pod(json: &Value) -> Rollout {
    match json["status"]["phase"].as_str() {
        Some("Succeeded") => Done,
        Some("Failed") => Failed(cause(&json["status"], "it has failed")),
        _ if condition(json, "Ready")["status"] == "True" => Done,
        _ => Progressing("it is not ready".to_owned()),
    }
}

fn custom(json: &Value) -> Rollout {
    let ready = condition(json, "Ready");
    let observed = ready["observedGeneration"]
        .as_i64()
        .or(json["status"]["observedGeneration"].as_i64());
    match observed {
        Some(observed) if observed < count(&json["metadata"]["generation"]) => unobserved(),
        _ if ready["status"] == "True" => Done,
        _ if ready["reason"] == "Failed" => Failed(cause(ready, "")),
        _ => Progressing(cause(ready, "it is not ready")),
    }
}
