//! What becomes of single pods.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use trimtab_api::{Node, Pod, PodPhase};

use super::machine::{Machine, first, list, pod, shell, sleeper};
use crate::settle::binary;
use crate::support::wait_until;

fn once(name: &str, container: Value) -> Value {
    pod(
        name,
        json!({"restartPolicy": "Never", "containers": [container]}),
    )
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

/// The exit code, the complaints and the pods of `run --until-settled`.
fn settle(
    machine: &Machine,
    objects: Vec<Value>,
    flags: &[&str],
) -> (Option<i32>, String, Vec<Pod>) {
    let mut run = Command::new(binary());
    run.args([
        "run",
        "--until-settled",
        "--timeout",
        "150s",
        "-o",
        "json",
        "--listen",
        "127.0.0.1:0",
    ])
    .args(flags);
    run.args([
        "--data-dir",
        &machine.path("data"),
        "-f",
        &machine.write("input.json", list(objects)),
    ]);
    let output = run.env("LEAK", "1").stdin(Stdio::null()).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    let listed: Value = serde_json::from_slice(&output.stdout).expect(&errors);
    let pods = listed["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|item| item["kind"] == "Pod");
    (
        output.status.code(),
        errors,
        pods.map(|pod| serde_json::from_value(pod.clone()).unwrap())
            .collect(),
    )
}

fn summary(pod: &Pod) -> String {
    let (status, name) = (first(pod), &pod.metadata.name);
    let waiting = status.state.waiting.map(|waiting| waiting.reason);
    let state = waiting.or(status
        .state
        .terminated
        .map(|ended| format!("exit {}", ended.exit_code)));
    format!(
        "{name}: {} {} after {} restarts",
        pod.status.phase,
        state.unwrap_or("running".into()),
        status.restart_count
    )
}

#[test]
fn pods_run_to_their_ends() {
    let machine = Machine::without_kubectl();
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}, "spec": {"ports": [{"port": 5432}]}});
    let liveness =
        json!({"exec": {"command": ["false"]}, "failureThreshold": 1, "timeoutSeconds": 60});
    let post_start = json!({"postStart": {"exec": {"command": ["touch", "hooked"]}}});
    let init = [
        shell("a", "echo a > order"),
        with(sleeper("side"), "restartPolicy", json!("Always")),
        shell("b", "echo b >> order"),
    ];
    let objects = vec![
        service,
        pod(
            "deadline",
            json!({"activeDeadlineSeconds": 1, "restartPolicy": "OnFailure", "containers": [sleeper("main")]}),
        ),
        once(
            "environment",
            shell("main", r#"[ "$LEAK$DB_SERVICE_PORT $HOME" = "5432 $PWD" ]"#),
        ),
        once(
            "hook",
            with(
                shell("main", "until [ -e hooked ]; do sleep 0.1; done"),
                "lifecycle",
                post_start,
            ),
        ),
        pod(
            "init",
            json!({"restartPolicy": "Never", "initContainers": init, "containers": [shell("main", r#"[ "`cat order | xargs`" = "a b" ]"#)]}),
        ),
        pod(
            "init-fails",
            json!({"restartPolicy": "Never", "initContainers": [shell("a", "exit 1")], "containers": [sleeper("main")]}),
        ),
        once("leaves-child", shell("main", "sleep 900 & exit 3")),
        once("liveness", with(sleeper("main"), "livenessProbe", liveness)),
        pod(
            "retries",
            json!({"restartPolicy": "OnFailure", "containers": [shell("main", "[ -e tried ] || ! touch tried")]}),
        ),
    ];
    let (code, errors, mut pods) = settle(&machine, objects, &["--node", "n"]);
    assert_eq!(code, Some(0), "{errors}");
    // On a slow machine it may expire before it starts.
    assert_eq!(pods.remove(0).status.reason, "DeadlineExceeded");
    let expected = [
        "environment: Succeeded exit 0 after 0 restarts",
        "hook: Succeeded exit 0 after 0 restarts",
        "init: Succeeded exit 0 after 0 restarts",
        "init-fails: Failed PodInitializing after 0 restarts",
        "leaves-child: Failed exit 3 after 0 restarts",
        "liveness: Failed exit 143 after 0 restarts",
        "retries: Succeeded exit 0 after 1 restarts",
    ];
    assert_eq!(pods.iter().map(summary).collect::<Vec<_>>(), expected);
    assert_eq!(machine.pod_processes(), [0; 0]);
}

#[test]
fn what_cannot_be_honoured_waits_with_its_reason() {
    let machine = Machine::without_kubectl();
    let mount = with(
        sleeper("main"),
        "volumeMounts",
        json!([{"name": "data", "mountPath": "/data"}]),
    );
    let objects = vec![
        once(
            "config",
            with(
                sleeper("main"),
                "envFrom",
                json!([{"configMapRef": {"name": "absent"}}]),
            ),
        ),
        pod(
            "elsewhere",
            json!({"nodeName": "never", "containers": [sleeper("main")]}),
        ),
        once("image", json!({"name": "main", "image": "nginx:1"})),
        once(
            "program",
            with(sleeper("main"), "command", json!(["no-such-program"])),
        ),
        pod(
            "volume",
            json!({"volumes": [{"name": "data", "emptyDir": {}}], "containers": [mount]}),
        ),
    ];
    let (code, errors, pods) = settle(&machine, objects, &["--node", "n"]);
    assert_eq!(code, Some(1), "{errors}");
    assert!(pods.iter().all(|pod| pod.status.phase == PodPhase::Pending));
    let reasons = pods
        .iter()
        .map(|pod| first(pod).state.waiting.unwrap_or_default().reason);
    let expected = [
        "CreateContainerConfigError",
        "",
        "ImageHasNoProgram",
        "RunContainerError",
        "Unsupported",
    ];
    assert_eq!(reasons.collect::<Vec<_>>(), expected);
    assert!(
        errors.contains("--image nginx=PROGRAM") && !errors.contains("not settled"),
        "{errors}"
    );
    assert!(errors.contains("there is no node never"), "{errors}");

    let (_, _, pods) = settle(
        &machine,
        vec![once("image", json!({"name": "main", "image": "nginx:1"}))],
        &["--node", "n", "--image", "nginx=true"],
    );
    assert_eq!(
        summary(&pods[2]),
        "image: Succeeded exit 0 after 0 restarts"
    );
}

#[test]
fn nothing_runs_without_a_node() {
    let machine = Machine::without_kubectl();
    let touch = shell("main", &format!("touch '{}'", machine.path("touched")));
    let objects = vec![pod(
        "p",
        json!({"nodeName": "n", "restartPolicy": "Never", "containers": [touch]}),
    )];
    let has_run = || std::fs::exists(machine.path("touched")).unwrap();
    assert_eq!(
        (
            settle(&machine, objects.clone(), &[]).2[0].status.phase,
            has_run()
        ),
        (PodPhase::Pending, false)
    );
    assert_eq!(
        (
            settle(&machine, objects, &["--node", "n"]).2[0]
                .status
                .phase,
            has_run()
        ),
        (PodPhase::Succeeded, true)
    );
}

#[test]
fn the_logs_of_a_remote_agent_are_followed_and_a_stubborn_group_is_killed() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let (_server, _agent) = (machine.run(&[]), machine.agent("a", &[]));
    let gate = machine.path("gate");
    let script = format!(
        "[ -e tried ] || {{ touch tried; echo first run; exit 1; }}
         trap '' TERM; sleep 900 & echo one; echo two >&2
         until [ -e '{gate}' ]; do sleep 0.1; done; echo three; wait"
    );
    let pre_stop = json!({"preStop": {"exec": {"command": ["touch", machine.path("warned")]}}});
    machine.apply([pod(
        "talker",
        json!({"containers": [with(shell("main", &script), "lifecycle", pre_stop)]}),
    )]);
    machine.await_pod("talker", "runs again", |pod| first(pod).restart_count == 1);
    wait_until("it has talked", || {
        (machine.kubectl("logs talker") == "one\ntwo\n").then_some(())
    });
    assert_eq!(machine.kubectl("logs talker --previous"), "first run\n");

    let mut follower = machine
        .command("logs talker -f --tail=1")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "two");
    machine.write("gate", "");
    assert_eq!(lines.next().unwrap(), "three");

    machine.kubectl("delete pod talker --grace-period=900 --wait=false");
    wait_until("its preStop hook has run", || {
        std::fs::exists(machine.path("warned"))
            .unwrap()
            .then_some(())
    });
    machine.kubectl("delete pod talker --grace-period=1 --timeout=150s");
    assert_eq!(
        (lines.next(), follower.wait().unwrap().code()),
        (None, Some(0))
    );
    assert_eq!(machine.pod_processes(), [0; 0]);
    wait_until("its files are gone", || {
        std::fs::read_dir(machine.path("a/nodes/a/pods"))
            .unwrap()
            .next()
            .is_none()
            .then_some(())
    });
}

#[test]
fn logs_need_the_token_and_the_certificate_that_the_node_names() {
    let Some(machine) = Machine::new() else {
        return;
    };
    // No heartbeat puts the annotation right again.
    let _server = machine.run(&["--node", "n", "--heartbeat", "1h"]);
    let get =
        json!({"scheme": "HTTPS", "host": "127.0.0.1", "port": machine.port, "path": "/healthz"});
    let main = with(
        sleeper("main"),
        "readinessProbe",
        json!({"httpGet": get, "timeoutSeconds": 60}),
    );
    machine.apply([pod("p", json!({"containers": [main]}))]);
    machine.await_ready(1, |_| true);
    assert_eq!(machine.kubectl("logs p"), "");
    assert!(
        machine
            .refusal("logs p --previous")
            .contains("previous terminated container")
    );

    let name = "trimtab.dev/log-endpoint";
    let endpoint: Value =
        serde_json::from_str(&machine.all::<Node>("nodes")[0].metadata.annotations[name]).unwrap();
    for field in ["token", "certificate"] {
        machine.kubectl(&format!(
            "annotate node n --overwrite {name}={}",
            with(endpoint.clone(), field, json!("wrong"))
        ));
        assert!(machine.refusal("logs p").contains(field));
    }
}
