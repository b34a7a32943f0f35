//! The planners, against ReplicaSets whose pods are played by the test.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use trimtab::{Object, Time};
use trimtab_api::{Container, Deployment, DeploymentStrategyType, PodTemplateSpec, ReplicaSet};

use super::history::{self, History, REVISION};
use super::plan::plan;
use super::status::{RolloutProgress, report};

struct Rollout {
    deployment: Deployment,
    sets: Vec<Arc<ReplicaSet>>,
    now: Time,
}

fn template(image: &str) -> PodTemplateSpec {
    PodTemplateSpec::new([("app", "web")], Container::new("main", image))
}

impl Rollout {
    fn complete(replicas: i32) -> Self {
        let mut rollout = Self {
            deployment: Deployment::new("web", replicas, template("1")),
            sets: Vec::new(),
            now: Time::default(),
        };
        assert_eq!(rollout.settle(), RolloutProgress::Complete);
        rollout
    }

    /// One pass. Then each set has its pods, which are available unless their image is `broken`.
    fn step(&mut self) -> RolloutProgress {
        let history = History::new(&self.deployment, self.sets.clone());
        let (status, progress) = report(&self.deployment, &history, self.now);
        let plan = plan(&self.deployment, &history, false);
        self.deployment.status = status;
        self.sets.retain(|set| !plan.delete.contains(set));
        self.sets.extend(plan.create.map(Arc::new));
        for set in &mut self.sets {
            let edit = plan.edits.iter().find(|(edited, _)| edited == set);
            let set = Arc::make_mut(set);
            edit.inspect(|(_, edit)| edit.apply(set));
            let works = set.spec.template.spec.containers[0].image != "broken";
            set.status.replicas = set.spec.replicas;
            set.status.available_replicas = if works { set.spec.replicas } else { 0 };
        }
        progress
    }

    fn settle(&mut self) -> RolloutProgress {
        (0..20).for_each(|_| _ = self.step());
        self.step()
    }

    fn roll(&mut self, image: &str) -> RolloutProgress {
        self.deployment.spec.template = template(image);
        self.settle()
    }

    fn after(&mut self, seconds: u64) -> RolloutProgress {
        self.now = self.now + Duration::from_secs(seconds);
        self.settle()
    }

    /// Each set as `image#revision=size`.
    fn summary(&self) -> String {
        let summary = |set: &Arc<ReplicaSet>| {
            let image = &set.spec.template.spec.containers[0].image;
            format!(
                "{image}#{}={}",
                set.annotation(REVISION).unwrap(),
                set.spec.replicas
            )
        };
        self.sets.iter().map(summary).collect::<Vec<_>>().join(" ")
    }

    fn reason(&self, condition: &str) -> &str {
        &self.deployment.status.condition(condition).unwrap().reason
    }
}

#[test]
fn an_earlier_template_gets_its_set_back_under_a_new_revision() {
    let mut rollout = Rollout::complete(3);
    rollout.roll("2");
    assert_eq!(rollout.summary(), "1#1=0 2#2=3");
    assert_eq!(rollout.roll("1"), RolloutProgress::Complete);
    assert_eq!(rollout.summary(), "1#3=3 2#2=0");
}

#[test]
fn recreate_empties_the_old_set_before_it_fills_the_new_one() {
    let mut rollout = Rollout::complete(3);
    rollout.deployment.spec.strategy.type_ = DeploymentStrategyType::Recreate;
    rollout.deployment.spec.template = template("2");
    let sizes = [(); 2].map(|()| (rollout.step(), rollout.summary()).1);
    assert_eq!(sizes, ["1#1=0 2#2=0", "1#1=0 2#2=3"]);
}

#[test]
fn a_settled_deployment_plans_nothing_and_reports_the_same() {
    let Rollout {
        deployment,
        sets,
        now,
    } = Rollout::complete(3);
    let history = History::new(&deployment, sets);
    let plan = plan(&deployment, &history, false);
    assert!(
        plan.edits.is_empty() && plan.create.is_none() && plan.delete.is_empty(),
        "{plan:?}"
    );
    assert_eq!(
        report(&deployment, &history, now + Duration::from_secs(9999)).0,
        deployment.status
    );
}

#[test]
fn the_history_limit_drops_the_oldest_empty_sets() {
    let mut rollout = Rollout::complete(3);
    rollout.deployment.spec.revision_history_limit = 1;
    ["2", "3", "4"]
        .into_iter()
        .for_each(|image| _ = rollout.roll(image));
    assert_eq!(rollout.summary(), "3#3=0 4#4=3");
    rollout.deployment.spec.revision_history_limit = 0;
    rollout.roll("broken");
    assert_eq!(rollout.summary(), "4#4=3 broken#5=1");
}

#[test]
fn a_rollout_without_progress_times_out_and_the_next_one_starts_afresh() {
    let mut rollout = Rollout::complete(3);
    rollout.after(5000);
    assert_eq!(
        rollout.roll("broken"),
        RolloutProgress::UnderWay(Some(Duration::from_secs(600)))
    );
    assert_eq!(
        rollout.after(599),
        RolloutProgress::UnderWay(Some(Duration::from_secs(1)))
    );
    assert_eq!(rollout.after(1), RolloutProgress::TimedOut);
    assert_eq!(rollout.reason("Progressing"), "ProgressDeadlineExceeded");
    assert_eq!(rollout.reason("Available"), "MinimumReplicasAvailable");
    rollout.deployment.spec.template = template("2");
    assert!(matches!(rollout.step(), RolloutProgress::UnderWay(_)));
    assert_eq!(
        (rollout.settle(), rollout.reason("Progressing")),
        (RolloutProgress::Complete, "NewReplicaSetAvailable")
    );
}

#[test]
fn a_pause_holds_the_template_and_the_deadline_but_not_the_size() {
    let mut rollout = Rollout::complete(3);
    (
        rollout.deployment.spec.paused,
        rollout.deployment.spec.replicas,
    ) = (true, 5);
    rollout.roll("broken");
    assert_eq!(
        (rollout.after(5000), rollout.summary().as_str()),
        (RolloutProgress::Paused, "1#1=5")
    );
    rollout.deployment.spec.paused = false;
    assert_eq!(
        rollout.settle(),
        RolloutProgress::UnderWay(Some(Duration::from_secs(600)))
    );
}

#[test]
fn the_current_set_inherits_annotations_and_passes_on_its_failure() {
    let mut rollout = Rollout::complete(1);
    for key in [
        "kubernetes.io/change-cause",
        "kubectl.kubernetes.io/last-applied-configuration",
    ] {
        rollout
            .deployment
            .metadata
            .annotations
            .insert(key.into(), "x".into());
    }
    let failure = json!([{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}]);
    Arc::make_mut(&mut rollout.sets[0]).status.conditions =
        serde_json::from_value(failure).unwrap();
    rollout.settle();
    assert_eq!(
        rollout.sets[0]
            .metadata
            .annotations
            .values()
            .filter(|value| *value == "x")
            .count(),
        1
    );
    assert_eq!(rollout.reason("ReplicaFailure"), "FailedCreate");
}

#[test]
fn a_sets_name_is_valid_and_changes_with_a_collision() {
    let mut deployment = Deployment::new(
        format!("{}.{}", "a".repeat(242), "b".repeat(10)),
        1,
        template("1"),
    );
    let name = history::new_set(&deployment).metadata.name;
    assert!(name.len() <= 253 && !name.contains(".-"), "{name}");
    deployment.status.collision_count = Some(1);
    assert_ne!(history::new_set(&deployment).metadata.name, name);
}

#[test]
fn an_unknown_strategy_replaces_no_pod() {
    let mut rollout = Rollout::complete(3);
    rollout.deployment.spec.strategy.type_ = serde_json::from_value(json!("InPlace")).unwrap();
    rollout.deployment.spec.replicas = 4;
    rollout.roll("2");
    assert_eq!(rollout.summary(), "1#1=4");
}
