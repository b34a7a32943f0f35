//! Deployments of real processes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use trimtab_api::Pod;

use super::machine::{Machine, deployment, first, interrupt, kill, reported_pids};
use crate::settle::example;
use crate::support::{free_port, have, wait_until};

#[test]
fn the_example_runs_real_processes_and_ctrl_c_leaves_none() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let mut server = machine.run(&[
        "--node",
        "local",
        "-f",
        &machine.write("example.yaml", example("processes.yaml")),
    ]);
    machine.kubectl("rollout status deployment/greeter --timeout=150s");
    let pods = machine.await_ready(3, |_| true);
    assert!(
        reported_pids(&pods)
            .iter()
            .all(|pid| machine.pod_processes().contains(pid))
    );
    let (name, address) = (&pods[0].metadata.name, &pods[0].status.pod_ip);
    let log = wait_until("it greets", || {
        Some(machine.kubectl(&format!("logs {name} --tail=1"))).filter(|log| !log.is_empty())
    });
    assert_eq!(log, format!("Hello from {name} at {address}\n"));

    interrupt(&mut server);
    assert_eq!(machine.pod_processes(), [0; 0]);
    wait_until("the supervisors have left", || {
        machine.all_processes().is_empty().then_some(())
    });

    // The same pods come back with the node.
    let _server = machine.run(&["--node", "local"]);
    let again = machine.await_ready(3, |pod| first(pod).restart_count == 1);
    assert_eq!(
        (&again[0].metadata.name, &again[0].status.pod_ip),
        (name, address)
    );
}

/// It is slow to listen, so that a pod which was taken as ready too early would refuse requests.
const SERVER: &str = r#"
    use IO::Socket::INET;
    $SIG{PIPE} = "IGNORE";
    select undef, undef, undef, 0.3;
    my $server = IO::Socket::INET->new(LocalAddr => $ARGV[0], Listen => 64, ReuseAddr => 1) or die $!;
    while (my $client = $server->accept) {
        while (<$client>) { last if /^\r?$/ }
        print $client "HTTP/1.0 200 OK\r\n\r\n$ARGV[1]";
    }
"#;

fn web(version: &str, port: u16) -> Value {
    let container = json!({
        "name": "web", "image": "web:1", "args": ["-e", SERVER, format!("$(IP):{port}"), version],
        "env": [{"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "ports": [{"name": "http", "containerPort": port}],
        "readinessProbe": {"httpGet": {"port": "http"}, "timeoutSeconds": 60},
        "livenessProbe": {"tcpSocket": {"port": "http"}, "timeoutSeconds": 60, "failureThreshold": 10},
    });
    let mut web = deployment(3, json!({"containers": [container]}));
    web["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
    web
}

fn version_at(pod: &Pod, port: u16) -> Option<String> {
    let mut stream = TcpStream::connect((pod.status.pod_ip.as_str(), port)).ok()?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    Some(answer.split_once("\r\n\r\n")?.1.to_owned())
}

fn serves(pod: &Pod) -> bool {
    pod.is_active() && pod.is_ready()
}

/// Asks every ready pod again and again, and counts the answers by version.
fn steady_requests(
    machine: &Machine,
    port: u16,
    is_over: impl Fn() -> bool,
) -> BTreeMap<String, usize> {
    let mut answers = BTreeMap::new();
    let ready = || {
        machine
            .all::<Pod>("pods")
            .into_iter()
            .filter(serves)
            .collect::<Vec<_>>()
    };
    while !is_over() {
        let pods = ready();
        for pod in pods.iter().cycle().take(30) {
            match version_at(pod, port) {
                Some(version) => *answers.entry(version).or_default() += 1,
                None => {
                    let is_still_ready = ready()
                        .iter()
                        .any(|now| now.metadata.uid == pod.metadata.uid);
                    assert!(
                        !is_still_ready,
                        "{} is ready and does not answer",
                        pod.metadata.name
                    );
                    break;
                }
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
    answers
}

/// The fewest pods that served after any change since a resource version.
fn fewest_serving(machine: &Machine, before: &[Pod], version: &str) -> usize {
    let mut serving: BTreeSet<_> = before.iter().map(|pod| pod.metadata.uid.clone()).collect();
    let path = format!(
        "/api/v1/namespaces/default/pods?watch=true&timeoutSeconds=1&resourceVersion={version}"
    );
    let is_whole = |history: &String| history.matches(r#""DELETED""#).count() == before.len();
    let history = wait_until("the history is read", || {
        Some(machine.kubectl(&format!("get --raw {path}"))).filter(is_whole)
    });
    let counts = history.lines().map(|line| {
        let pod: Pod =
            serde_json::from_value(serde_json::from_str::<Value>(line).unwrap()["object"].take())
                .unwrap();
        if serves(&pod) {
            serving.insert(pod.metadata.uid);
        } else {
            serving.remove(&pod.metadata.uid);
        }
        serving.len()
    });
    counts.min().unwrap()
}

#[test]
fn three_servers_roll_to_a_new_version_under_requests_and_a_killed_one_comes_back() {
    let Some(machine) = Machine::new().filter(|_| have(&["perl"])) else {
        return;
    };
    let (port, _server) = (
        free_port(),
        machine.run(&["--node", "local", "--image", "web=perl"]),
    );
    machine.apply([web("one", port)]);
    let before = machine.await_ready(3, |_| true);
    let listed: Value =
        serde_json::from_str(&machine.kubectl("get --raw /api/v1/namespaces/default/pods"))
            .unwrap();

    let (answers, after) = std::thread::scope(|scope| {
        let rollout = scope.spawn(|| {
            machine.apply([web("two", port)]);
            machine.await_ready(3, |pod| {
                pod.spec.containers[0].args.contains(&"two".to_owned())
            })
        });
        (
            steady_requests(&machine, port, || rollout.is_finished()),
            rollout.join().unwrap(),
        )
    });
    println!("answers by version: {answers:?}");
    assert!(answers.contains_key("one"));
    assert_eq!(
        fewest_serving(
            &machine,
            &before,
            listed["metadata"]["resourceVersion"].as_str().unwrap()
        ),
        3
    );
    assert!(
        after
            .iter()
            .all(|pod| version_at(pod, port).as_deref() == Some("two"))
    );
    assert_eq!(machine.pod_processes(), reported_pids(&after));

    kill(reported_pids(&after[..1])[0]);
    let back = machine.await_pod(&after[0].metadata.name, "is back", |pod| {
        first(pod).restart_count == 1 && pod.is_ready()
    });
    assert_eq!(first(&back).last_state.terminated.unwrap().exit_code, 137);
    assert_eq!(version_at(&back, port).as_deref(), Some("two"));
}
