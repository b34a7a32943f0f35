use serde_json::{Value, json};
use trimtab::Time;
use trimtab_api::{ConditionStatus, Pod, PodPhase, PodStatus};

use super::plan::{PodSnapshot, Step};
use super::probe::ConsecutiveResults;
use super::state::{Checkpoint, PodState};
use super::{DesiredState, seconds, status};
use crate::agent::runtime::{Exit, Run, StartError, Termination};
use crate::agent::sources::Source;

struct Fixture {
    pod: Pod,
    state: PodState,
    desired: DesiredState,
    now: Time,
}

impl Fixture {
    fn new(spec: Value) -> Self {
        let pod = Pod {
            spec: serde_json::from_value(spec).unwrap(),
            ..Pod::default()
        };
        Self {
            pod,
            state: PodState::default(),
            desired: DesiredState::Run,
            now: Time::default(),
        }
    }

    fn single(policy: &str) -> Self {
        Self::new(json!({"restartPolicy": policy, "containers": [{"name": "main"}]}))
    }

    fn snapshot(&self) -> PodSnapshot<'_> {
        PodSnapshot {
            pod: &self.pod,
            state: &self.state,
            source: Source::Api,
            desired: self.desired,
            now: self.now,
        }
    }

    fn status(&self) -> PodStatus {
        self.snapshot().status("127.1.1.1", "127.0.0.1")
    }

    fn run(&self, attempt: u32) -> Run {
        Run {
            attempt,
            id: format!("run-{attempt}"),
            image: String::new(),
            started: self.now,
            exit: None,
        }
    }

    /// Carries out the plan, and tells it.
    fn act(&mut self) -> String {
        let told = self
            .snapshot()
            .plan()
            .steps
            .into_iter()
            .map(|step| match step {
                Step::Start(name) => {
                    let run = self.run(self.state.record(&name).next_attempt());
                    self.state.record_mut(&name).begin(run);
                    format!("start {name}")
                }
                Step::Stop(name, grace) => {
                    self.state.stopping_since.get_or_insert(self.now);
                    self.state.record_mut(&name).stopping = Some(grace);
                    format!("stop {name} {grace:?}")
                }
                Step::Expire => {
                    self.state.past_deadline = true;
                    "expire".to_owned()
                }
            });
        told.collect::<Vec<_>>().join(", ")
    }

    fn exit(&mut self, name: &str, code: i32) {
        self.state.record_mut(name).end(Exit {
            how: Termination::Code(code),
            at: self.now,
        });
    }

    /// Lets time pass until the plan changes, and gives the seconds.
    fn wait(&mut self) -> u64 {
        let due = self.snapshot().plan().again_at.unwrap_or(self.now);
        due.since(std::mem::replace(&mut self.now, due)).as_secs()
    }
}

#[test]
fn the_policy_decides_the_restart_and_the_phase() {
    for (policy, code, step, phase) in [
        ("Always", 0, "start main", PodPhase::Running),
        ("Always", 1, "start main", PodPhase::Running),
        ("OnFailure", 0, "", PodPhase::Succeeded),
        ("OnFailure", 1, "start main", PodPhase::Running),
        ("Never", 0, "", PodPhase::Succeeded),
        ("Never", 1, "", PodPhase::Failed),
    ] {
        let mut fixture = Fixture::single(policy);
        assert_eq!(
            (fixture.status().phase, &*fixture.act()),
            (PodPhase::Pending, "start main")
        );
        fixture.exit("main", code);
        assert_eq!(
            (fixture.status().phase, &*fixture.act()),
            (phase, step),
            "{policy} {code}"
        );
    }
}

#[test]
fn the_back_off_doubles_up_to_a_minute_and_a_steady_run_ends_it() {
    let mut fixture = Fixture::single("Always");
    let mut crash_after = |lifetime: i32| {
        assert_eq!(fixture.act(), "start main");
        fixture.now = fixture.now + seconds(lifetime);
        fixture.exit("main", 1);
        let backs_off = fixture.status().container_statuses[0]
            .state
            .waiting
            .is_some();
        let waited = fixture.wait();
        assert_eq!(backs_off, waited > 0);
        waited
    };
    assert_eq!(
        [0, 0, 0, 0, 0, 0, 0, 0, 599, 600, 0].map(&mut crash_after),
        [0, 1, 2, 4, 8, 16, 32, 60, 60, 0, 1]
    );
}

#[test]
fn init_containers_run_in_order_and_sidecars_stop_last() {
    let sidecar = |name| json!({"name": name, "restartPolicy": "Always"});
    let init = json!([{"name": "init"}, sidecar("first"), sidecar("second")]);
    let mut fixture =
        Fixture::new(json!({"initContainers": init, "containers": [{"name": "a"}, {"name": "b"}]}));
    assert_eq!([fixture.act(), fixture.act()], ["start init", ""]);
    fixture.exit("init", 1);
    assert_eq!(fixture.act(), "start init");
    fixture.exit("init", 0);
    for name in ["first", "second"] {
        assert_eq!(
            [fixture.act(), fixture.act()],
            [format!("start {name}"), String::new()]
        );
        assert_eq!(
            fixture.status().condition("Initialized").unwrap().status,
            ConditionStatus::False
        );
        fixture.state.record_mut(name).started = true;
    }
    assert_eq!(fixture.act(), "start a, start b");
    fixture.exit("first", 1);
    fixture.exit("a", 1);
    assert_eq!(fixture.act(), "start first, start a");

    fixture.desired = DesiredState::Delete(seconds(30));
    assert_eq!(
        [fixture.act(), fixture.act()],
        ["stop a 30s, stop b 30s", ""]
    );
    fixture.now = fixture.now + seconds(10);
    ["a", "b"]
        .into_iter()
        .for_each(|name| fixture.exit(name, 0));
    assert_eq!([fixture.act(), fixture.act()], ["stop second 20s", ""]);
    fixture.exit("second", 143);
    assert_eq!(
        (fixture.status().phase, &*fixture.act()),
        (PodPhase::Running, "stop first 20s")
    );
    fixture.exit("first", 143);
    assert_eq!(fixture.status().phase, PodPhase::Succeeded);
}

#[test]
fn a_pod_with_a_container_that_cannot_start_stays_pending() {
    let mut fixture = Fixture::new(json!({"containers": [{"name": "a"}, {"name": "b"}]}));
    fixture
        .state
        .record_mut("b")
        .back_off(StartError::unsupported("no volumes"), fixture.now);
    assert_eq!(fixture.act(), "start a");
    let status = fixture.status();
    assert_eq!(
        (
            status.phase,
            status.container_statuses[1].state.running.is_some()
        ),
        (PodPhase::Pending, false)
    );
    fixture.wait();
    assert_eq!(fixture.act(), "start b");
}

#[test]
fn a_deadline_stops_the_pod_and_fails_it() {
    let mut fixture =
        Fixture::new(json!({"activeDeadlineSeconds": 5, "containers": [{"name": "main"}]}));
    fixture.act();
    assert_eq!(
        (fixture.wait(), [fixture.act(), fixture.act()]),
        (5, ["expire".to_owned(), "stop main 30s".to_owned()])
    );
    fixture.exit("main", 0);
    assert_eq!(
        (fixture.status().phase, &*fixture.act()),
        (PodPhase::Failed, "")
    );
}

#[test]
fn a_failed_probe_is_a_failure_even_with_exit_code_zero() {
    let mut fixture = Fixture::single("OnFailure");
    fixture.act();
    fixture.state.record_mut("main").unhealthy = true;
    assert_eq!(fixture.act(), "stop main 30s");
    fixture.exit("main", 0);
    assert_eq!(fixture.act(), "start main");
}

#[test]
fn a_new_image_stops_the_container() {
    let mut fixture = Fixture::single("Always");
    fixture.act();
    fixture.pod.spec.containers[0].image = "new".to_owned();
    assert_eq!(fixture.act(), "stop main 30s");
}

#[test]
fn a_held_pod_is_neither_started_nor_stopped() {
    let mut fixture = Fixture::new(json!({"containers": [{"name": "a"}, {"name": "b"}]}));
    fixture.act();
    fixture.exit("a", 1);
    fixture.desired = DesiredState::Hold;
    assert_eq!(fixture.act(), "");
    fixture.desired = DesiredState::Remove;
    assert_eq!(fixture.act(), "stop b 2s");
}

#[test]
fn a_container_that_runs_once_is_not_run_again_when_the_disk_is_lost() {
    let mut fixture = Fixture::single("Never");
    fixture.act();
    fixture.pod.status = fixture.status();
    fixture.state = Checkpoint::new(Source::Api, &fixture.pod, fixture.now).state;
    assert_eq!(
        (fixture.status().phase, &*fixture.act()),
        (PodPhase::Failed, "")
    );
}

#[test]
fn a_run_that_the_checkpoint_missed_is_adopted() {
    let mut fixture = Fixture::single("Always");
    fixture.act();
    let runs = vec![
        Run {
            exit: Some(Exit {
                how: Termination::Code(4),
                at: fixture.now,
            }),
            ..fixture.run(0)
        },
        fixture.run(1),
    ];
    fixture.state.record_mut("main").adopt(runs, fixture.now);
    let status = fixture.status().container_statuses.remove(0);
    assert_eq!(
        (
            &*fixture.act(),
            status.restart_count,
            status.last_state.terminated.unwrap().exit_code
        ),
        ("", 1, 4)
    );
}

#[test]
fn a_report_keeps_the_conditions_of_others_and_heeds_gates() {
    let mut fixture = Fixture::new(
        json!({"containers": [{"name": "main"}], "readinessGates": [{"conditionType": "Gate"}]}),
    );
    fixture.act();
    fixture.state.record_mut("main").ready = true;
    let mut shown = fixture.pod.clone();
    for open in [false, true] {
        shown.status.set_condition("Gate", open, "", "");
        status::merge(&fixture.status(), &fixture.pod, &mut shown.status);
        assert_eq!((shown.is_ready(), shown.status.conditions.len()), (open, 4));
    }
    shown.status.phase = PodPhase::Failed;
    status::merge(&fixture.status(), &fixture.pod, &mut shown.status);
    assert_eq!(shown.status.phase, PodPhase::Failed);
}

#[test]
fn a_probe_result_needs_its_threshold_in_a_row() {
    let probe =
        serde_json::from_value(json!({"successThreshold": 2, "failureThreshold": 3})).unwrap();
    let mut results = ConsecutiveResults::default();
    let verdicts = [true, true, false, false, true, false, false, false]
        .map(|passed| results.record(&probe, passed));
    assert_eq!(
        verdicts,
        [None, Some(true), None, None, None, None, None, Some(false)]
    );
}
