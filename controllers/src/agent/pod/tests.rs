use serde_json::{Value, json};
use trimtab::Time;
use trimtab_api::{ConditionStatus, Pod, PodPhase, PodStatus};

use super::plan::{Step, View};
use super::probe::Streak;
use super::state::{Checkpoint, PodState};
use super::{Wish, seconds, status};
use crate::agent::executor::{Ending, Exit, Obstacle, Run};
use crate::agent::sources::Source;

struct Scene {
    pod: Pod,
    state: PodState,
    wish: Wish,
    now: Time,
}

impl Scene {
    fn new(spec: Value) -> Self {
        let pod = Pod { spec: serde_json::from_value(spec).unwrap(), ..Pod::default() };
        Self { pod, state: PodState::default(), wish: Wish::Run, now: Time::default() }
    }

    fn single(policy: &str) -> Self {
        Self::new(json!({"restartPolicy": policy, "containers": [{"name": "main"}]}))
    }

    fn view(&self) -> View<'_> {
        View { pod: &self.pod, state: &self.state, source: Source::Api, wish: self.wish, now: self.now }
    }

    fn status(&self) -> PodStatus {
        self.view().status("127.1.1.1", "127.0.0.1")
    }

    fn run(&self, attempt: u32) -> Run {
        Run { attempt, id: format!("run-{attempt}"), image: String::new(), started: self.now, exit: None }
    }

    /// Carries out the plan, and tells it.
    fn act(&mut self) -> String {
        let told = self.view().plan().steps.into_iter().map(|step| match step {
            Step::Start(name) => {
                let run = self.run(self.state.track(&name).next_attempt());
                self.state.track_mut(&name).begin(run);
                format!("start {name}")
            }
            Step::Stop(name, grace) => {
                self.state.stopping_since.get_or_insert(self.now);
                self.state.track_mut(&name).stopping = Some(grace);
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
        self.state.track_mut(name).end(Exit { how: Ending::Code(code), at: self.now });
    }

    /// Lets time pass until the plan changes, and gives the seconds.
    fn wait(&mut self) -> u64 {
        let due = self.view().plan().again_at.unwrap_or(self.now);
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
        let mut scene = Scene::single(policy);
        assert_eq!((scene.status().phase, &*scene.act()), (PodPhase::Pending, "start main"));
        scene.exit("main", code);
        assert_eq!((scene.status().phase, &*scene.act()), (phase, step), "{policy} {code}");
    }
}

#[test]
fn the_back_off_doubles_up_to_a_minute_and_a_steady_run_ends_it() {
    let mut scene = Scene::single("Always");
    let mut crash_after = |lifetime: i32| {
        assert_eq!(scene.act(), "start main");
        scene.now = scene.now + seconds(lifetime);
        scene.exit("main", 1);
        let backs_off = scene.status().container_statuses[0].state.waiting.is_some();
        let waited = scene.wait();
        assert_eq!(backs_off, waited > 0);
        waited
    };
    assert_eq!([0, 0, 0, 0, 0, 0, 0, 0, 599, 600, 0].map(&mut crash_after), [0, 1, 2, 4, 8, 16, 32, 60, 60, 0, 1]);
}

#[test]
fn init_containers_run_in_order_and_sidecars_stop_last() {
    let sidecar = |name| json!({"name": name, "restartPolicy": "Always"});
    let init = json!([{"name": "init"}, sidecar("first"), sidecar("second")]);
    let mut scene = Scene::new(json!({"initContainers": init, "containers": [{"name": "a"}, {"name": "b"}]}));
    assert_eq!([scene.act(), scene.act()], ["start init", ""]);
    scene.exit("init", 1);
    assert_eq!(scene.act(), "start init");
    scene.exit("init", 0);
    for name in ["first", "second"] {
        assert_eq!([scene.act(), scene.act()], [format!("start {name}"), String::new()]);
        assert_eq!(scene.status().condition("Initialized").unwrap().status, ConditionStatus::False);
        scene.state.track_mut(name).started = true;
    }
    assert_eq!(scene.act(), "start a, start b");
    scene.exit("first", 1);
    scene.exit("a", 1);
    assert_eq!(scene.act(), "start first, start a");

    scene.wish = Wish::Delete(seconds(30));
    assert_eq!([scene.act(), scene.act()], ["stop a 30s, stop b 30s", ""]);
    scene.now = scene.now + seconds(10);
    ["a", "b"].into_iter().for_each(|name| scene.exit(name, 0));
    assert_eq!([scene.act(), scene.act()], ["stop second 20s", ""]);
    scene.exit("second", 143);
    assert_eq!((scene.status().phase, &*scene.act()), (PodPhase::Running, "stop first 20s"));
    scene.exit("first", 143);
    assert_eq!(scene.status().phase, PodPhase::Succeeded);
}

#[test]
fn a_pod_with_a_container_that_cannot_start_stays_pending() {
    let mut scene = Scene::new(json!({"containers": [{"name": "a"}, {"name": "b"}]}));
    scene.state.track_mut("b").block(Obstacle::unsupported("no volumes"), scene.now);
    assert_eq!(scene.act(), "start a");
    let status = scene.status();
    assert_eq!((status.phase, status.container_statuses[1].state.running.is_some()), (PodPhase::Pending, false));
    scene.wait();
    assert_eq!(scene.act(), "start b");
}

#[test]
fn a_deadline_stops_the_pod_and_fails_it() {
    let mut scene = Scene::new(json!({"activeDeadlineSeconds": 5, "containers": [{"name": "main"}]}));
    scene.act();
    assert_eq!((scene.wait(), [scene.act(), scene.act()]), (5, ["expire".to_owned(), "stop main 30s".to_owned()]));
    scene.exit("main", 0);
    assert_eq!((scene.status().phase, &*scene.act()), (PodPhase::Failed, ""));
}

#[test]
fn a_failed_probe_is_a_failure_even_with_exit_code_zero() {
    let mut scene = Scene::single("OnFailure");
    scene.act();
    scene.state.track_mut("main").unhealthy = true;
    assert_eq!(scene.act(), "stop main 30s");
    scene.exit("main", 0);
    assert_eq!(scene.act(), "start main");
}

#[test]
fn a_new_image_stops_the_container() {
    let mut scene = Scene::single("Always");
    scene.act();
    scene.pod.spec.containers[0].image = "new".to_owned();
    assert_eq!(scene.act(), "stop main 30s");
}

#[test]
fn a_held_pod_is_neither_started_nor_stopped() {
    let mut scene = Scene::new(json!({"containers": [{"name": "a"}, {"name": "b"}]}));
    scene.act();
    scene.exit("a", 1);
    scene.wish = Wish::Hold;
    assert_eq!(scene.act(), "");
    scene.wish = Wish::Remove;
    assert_eq!(scene.act(), "stop b 2s");
}

#[test]
fn a_container_that_runs_once_is_not_run_again_when_the_disk_is_lost() {
    let mut scene = Scene::single("Never");
    scene.act();
    scene.pod.status = scene.status();
    scene.state = Checkpoint::new(Source::Api, &scene.pod, scene.now).state;
    assert_eq!((scene.status().phase, &*scene.act()), (PodPhase::Failed, ""));
}

#[test]
fn a_run_that_the_checkpoint_missed_is_adopted() {
    let mut scene = Scene::single("Always");
    scene.act();
    let runs = vec![Run { exit: Some(Exit { how: Ending::Code(4), at: scene.now }), ..scene.run(0) }, scene.run(1)];
    scene.state.track_mut("main").adopt(runs, scene.now);
    let status = scene.status().container_statuses.remove(0);
    assert_eq!((&*scene.act(), status.restart_count, status.last_state.terminated.unwrap().exit_code), ("", 1, 4));
}

#[test]
fn a_report_keeps_the_conditions_of_others_and_heeds_gates() {
    let mut scene =
        Scene::new(json!({"containers": [{"name": "main"}], "readinessGates": [{"conditionType": "Gate"}]}));
    scene.act();
    scene.state.track_mut("main").ready = true;
    let mut shown = scene.pod.clone();
    for open in [false, true] {
        shown.status.set_condition("Gate", open, "", "");
        status::merge(&scene.status(), &scene.pod, &mut shown.status);
        assert_eq!((shown.is_ready(), shown.status.conditions.len()), (open, 4));
    }
    shown.status.phase = PodPhase::Failed;
    status::merge(&scene.status(), &scene.pod, &mut shown.status);
    assert_eq!(shown.status.phase, PodPhase::Failed);
}

#[test]
fn a_verdict_needs_its_threshold_in_a_row() {
    let probe = serde_json::from_value(json!({"successThreshold": 2, "failureThreshold": 3})).unwrap();
    let mut streak = Streak::default();
    let verdicts = [true, true, false, false, true, false, false, false].map(|passed| streak.verdict(&probe, passed));
    assert_eq!(verdicts, [None, Some(true), None, None, None, None, None, Some(false)]);
}
