//! Running out of file descriptors. `prlimit` moves the limit of a process that runs.

use std::net::TcpStream;
use std::process::Command;

use serde_json::json;
use trimtab_api::{Pod, PodPhase};

use super::machine::{Machine, first, interrupt, pod, reported_pids, shell, sleeper};
use crate::settle::binary;
use crate::support::{Process, have, wait_until};

fn allow_descriptors(process: &Process, count: u32) {
    let arguments = [
        format!("--pid={}", process.id()),
        format!("--nofile={count}:"),
    ];
    assert!(
        Command::new("prlimit")
            .args(arguments)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_shortage_delays_a_deletion_and_costs_no_container_and_no_exit_code() {
    let Some(machine) = Machine::new().filter(|_| have(&["prlimit"])) else {
        return;
    };
    let _server = machine.run(&[]);
    let mut agent = machine.agent("a", &[]);
    let (gate, mut by_exec, mut by_tcp) = (machine.path("gate"), sleeper("exec"), sleeper("tcp"));
    by_exec["livenessProbe"] = json!({"exec": {"command": ["true"]}});
    by_tcp["livenessProbe"] = json!({"tcpSocket": {"host": "127.0.0.1", "port": machine.port}});
    for container in [&mut by_exec, &mut by_tcp] {
        for (field, value) in [
            ("periodSeconds", 1),
            ("failureThreshold", 1),
            ("timeoutSeconds", 60),
        ] {
            container["livenessProbe"][field] = value.into();
        }
    }
    let job = shell(
        "main",
        &format!("until [ -e '{gate}' ]; do sleep 0.1; done; exit 7"),
    );
    machine.apply([
        pod("doomed", json!({"containers": [sleeper("main")]})),
        pod(
            "job",
            json!({"restartPolicy": "Never", "containers": [job]}),
        ),
        pod("probed", json!({"containers": [by_exec, by_tcp]})),
    ]);
    let before = machine.await_ready(3, |_| true);

    allow_descriptors(&agent, 3);
    machine.write("gate", "");
    machine.kubectl("delete pod doomed --wait=false");
    wait_until("the job has ended", || {
        (!machine
            .pod_processes()
            .contains(&reported_pids(&before[1..2])[0]))
        .then_some(())
    });
    wait_until("the agent has tried to probe and to stop", || {
        let log = agent.log();
        (log.matches("must wait").count() >= 2 && log.contains("control: ")).then_some(())
    });
    allow_descriptors(&agent, 256);

    let job = machine.await_pod("job", "has failed", |pod| {
        pod.status.phase == PodPhase::Failed
    });
    assert_eq!(first(&job).state.terminated.unwrap().exit_code, 7);
    wait_until("the deleted pod is gone", || {
        (machine.all::<Pod>("pods").len() == 2).then_some(())
    });
    wait_until("only the probed pod runs", || {
        (machine.pod_processes() == reported_pids(&before[2..])).then_some(())
    });
    interrupt(&mut agent);
    assert_eq!(machine.pod_processes(), [0; 0]);
}

#[test]
fn an_agent_that_cannot_stop_a_pod_exits_and_leaves_it_to_the_next() {
    let Some(machine) = Machine::new().filter(|_| have(&["prlimit"])) else {
        return;
    };
    let _server = machine.run(&[]);
    let mut agent = machine.agent("a", &[]);
    machine.apply([pod(
        "steady",
        json!({"terminationGracePeriodSeconds": 1, "containers": [sleeper("main")]}),
    )]);
    let pids = reported_pids(&machine.await_ready(1, |_| true));

    allow_descriptors(&agent, 3);
    interrupt(&mut agent);
    assert_eq!(machine.pod_processes(), pids);
    agent.restart();
    machine.kubectl("delete pod steady");
    assert_eq!(machine.pod_processes(), [0; 0]);
}

#[test]
fn clients_cannot_take_the_descriptors_that_the_rest_of_the_server_needs() {
    let Some(machine) = Machine::new().filter(|_| have(&["prlimit"])) else {
        return;
    };
    let (listen, data) = (format!("127.0.0.1:{}", machine.port), machine.path("data"));
    let program = std::path::PathBuf::from(binary()).display().to_string();
    let arguments = [
        "--nofile=256",
        &program,
        "run",
        "--listen",
        &listen,
        "--data-dir",
        &data,
    ];
    let mut server = Process::start("prlimit", &arguments, machine.path("server.log").as_ref());
    server.wait_until("the server is ready", || {
        std::fs::metadata(machine.path("data/kubeconfig")).ok()
    });

    let clients: Vec<_> = (0..270)
        .map(|_| TcpStream::connect(&listen).unwrap())
        .collect();
    wait_until("the listener is full", || {
        server.log().contains("new clients must wait").then_some(())
    });
    assert!(
        server.log().contains("224 connections are open"),
        "{}",
        server.log()
    );
    assert!(
        std::fs::read_dir(format!("/proc/{}/fd", server.id()))
            .unwrap()
            .count()
            < 256
    );
    drop(clients);
    assert_eq!(machine.kubectl("get --raw /healthz"), "ok");
}
