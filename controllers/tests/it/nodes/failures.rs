//! Agents, supervisors and servers that are killed.

use std::fs;

use serde_json::json;
use trimtab_api::{Node, Pod, PodPhase};

use super::machine::{
    Machine, deployment, first, interrupt, kill, pod, reported_pids, shell, sleeper,
};
use crate::support::wait_until;

fn await_nodes(machine: &Machine, ready: &[bool]) {
    let states = || {
        machine
            .all::<Node>("nodes")
            .iter()
            .map(Node::is_ready)
            .collect::<Vec<_>>()
    };
    wait_until(&format!("the nodes' readiness is {ready:?}"), || {
        (states() == ready).then_some(())
    });
}

#[test]
fn killing_one_of_two_agents_moves_its_pods_to_the_other() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let _server = machine.run(&["--evict-after", "1s"]);
    let (mut doomed, _other) = (
        machine.agent("a", &["--heartbeat", "2s"]),
        machine.agent("b", &[]),
    );
    await_nodes(&machine, &[true, true]);
    machine.apply([deployment(4, json!({"containers": [sleeper("main")]}))]);
    let pods = machine.await_ready(4, |_| true);
    assert!(pods.iter().any(|pod| pod.spec.node_name == "a"));

    doomed.kill();
    let moved = machine.await_ready(4, |pod| pod.spec.node_name == "b");
    await_nodes(&machine, &[false, true]);

    // Back again, it stops what has been replaced.
    doomed.restart();
    await_nodes(&machine, &[true, true]);
    wait_until("only the new pods run", || {
        (machine.pod_processes() == reported_pids(&moved)).then_some(())
    });
}

#[test]
fn a_restarted_agent_has_the_same_processes_and_misses_no_exit_code_or_output() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let _server = machine.run(&[]);
    let mut agent = machine.agent("a", &[]);
    let gate = machine.path("gate");
    let job = shell(
        "main",
        &format!("echo before; until [ -e '{gate}' ]; do sleep 0.1; done; echo after; exit 7"),
    );
    machine.apply([
        deployment(2, json!({"containers": [sleeper("one"), sleeper("two")]})),
        pod(
            "job",
            json!({"restartPolicy": "Never", "containers": [job]}),
        ),
    ]);
    let before = machine.await_ready(3, |_| true);
    let pids = reported_pids(&before[1..]);

    agent.kill();
    machine.write("gate", "");
    wait_until("the job has ended", || {
        (machine.pod_processes() == pids).then_some(())
    });
    agent.restart();
    let job = machine.await_pod("job", "has failed", |pod| {
        pod.status.phase == PodPhase::Failed
    });
    assert_eq!(first(&job).state.terminated.unwrap().exit_code, 7);
    let log = wait_until("the log is served", || {
        machine
            .command("logs job")
            .output()
            .ok()
            .filter(|log| log.status.success())
    });
    assert_eq!(log.stdout, b"before\nafter\n");
    assert_eq!(machine.pod_processes(), pids);
    assert_eq!(machine.all::<Pod>("pods")[1..], before[1..]);

    // Without its supervisor a process has no log, so it is replaced, and not doubled.
    let stat = fs::read_to_string(format!("/proc/{}/stat", pids[0])).unwrap();
    kill(stat.split(' ').nth(3).unwrap().parse().unwrap());
    let runs_anew = |now: &Vec<u32>| now.len() == 4 && !now.contains(&pids[0]);
    wait_until("the process is replaced", || {
        Some(machine.pod_processes()).filter(runs_anew)
    });

    interrupt(&mut agent);
    assert_eq!(machine.pod_processes(), [0; 0]);
}

#[test]
fn pods_outlive_the_control_plane_and_with_keep_pods_the_agent() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let mut server = machine.run(&[]);
    let mut agent = machine.agent("a", &["--keep-pods"]);
    let mut main = sleeper("main");
    main["envFrom"] = json!([{"secretRef": {"name": "login"}}]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"KEY": "v"}});
    machine.apply([secret, pod("steady", json!({"containers": [main]}))]);
    let pids = reported_pids(&machine.await_ready(1, |_| true));

    server.kill();
    kill(pids[0]);
    let restarted = wait_until("it is restarted", || {
        Some(machine.pod_processes()).filter(|now| now.len() == 1 && *now != pids)
    });
    interrupt(&mut agent);
    agent.restart();
    agent.wait_until("it misses the server", || {
        let log = fs::read_to_string(machine.path("a.log")).ok()?;
        log.split("this node runs")
            .nth(2)?
            .contains("cannot watch")
            .then_some(())
    });
    assert_eq!(machine.pod_processes(), restarted);

    let _server = machine.run(&[]);
    assert_eq!(
        reported_pids(&machine.await_ready(1, |pod| first(pod).restart_count == 1)),
        restarted
    );
    assert_eq!(machine.pod_processes(), restarted);
}
