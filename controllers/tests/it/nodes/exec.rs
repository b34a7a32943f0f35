//! `exec` and port forwarding.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use trimtab::{App, Connect, Exec, Logs};
use trimtab_api::Pod;

use super::machine::{Machine, pod, shell};
use crate::support::{Process, free_port, wait_until};

/// A pod on an agent of its own, which a server with no node of its own reaches.
fn start() -> Option<(Machine, [Process; 2], Pod)> {
    let machine = Machine::new()?;
    let processes = [machine.run(&[]), machine.agent("n", &[])];
    let mut container = shell("main", "echo started; exec sleep 900");
    container["env"] = json!([{"name": "WORD", "value": "hello"}]);
    machine.apply([pod("a", json!({"containers": [container]}))]);
    let pod = machine.await_pod("a", "is ready", Pod::is_ready);
    Some((machine, processes, pod))
}

/// Stands for a server in the pod. It answers each line with the same in upper case, and then closes.
fn listen(pod: &Pod) -> u16 {
    let listener = TcpListener::bind((&*pod.status.pod_ip, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut line = String::new();
            BufReader::new(&stream).read_line(&mut line).unwrap();
            let _ = (&stream).write_all(line.to_uppercase().as_bytes());
        }
    });
    port
}

#[test]
fn kubectl_runs_commands_with_their_input_output_and_code() {
    let Some((machine, _processes, _)) = start() else {
        return;
    };
    let exec = |flags: &str, script: &str, input: &[u8]| {
        let mut command = machine.command(&format!("exec {flags} -- sh -c"));
        let file = machine.path("input");
        std::fs::write(&file, input).unwrap();
        command
            .arg(script)
            .stdin(std::fs::File::open(file).unwrap())
            .output()
            .unwrap()
    };
    let output = exec("a", "echo $WORD; echo oops >&2; exit 3", b"");
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(3), &b"hello\n"[..])
    );
    assert!(output.stderr.starts_with(b"oops\n"));
    let large = Vec::from_iter((0..3_000_000_u32).map(|number| (number % 251) as u8));
    assert!(exec("-i a", "cat", &large).stdout == large);
    assert!(exec("-i a", "true", &large).status.success());
    assert!(
        machine
            .refusal("exec a -- no-such-program")
            .contains("cannot start \"no-such-program\"")
    );

    if crate::support::have(&["script"]) {
        let line = format!(
            "kubectl --kubeconfig {} --cache-dir {} exec -it a -- sh -c 'test -t 0 && echo terminal'",
            machine.path("data/kubeconfig"),
            machine.path("cache")
        );
        let mut terminal = std::process::Command::new("script")
            .args(["-qec", &line, "/dev/null"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let _open = terminal.stdin.take();
        let output = terminal.wait_with_output().unwrap();
        assert!(
            output.status.success() && output.stdout.ends_with(b"terminal\r\n"),
            "{output:?}"
        );
    }

    let mut left = machine.command("exec a -- sleep 800").spawn().unwrap();
    let count = |wanted| (machine.pod_processes().len() == wanted).then_some(());
    wait_until("the command runs", || count(2));
    left.kill().and_then(|()| left.wait()).unwrap();
    wait_until("it ends with its caller", || count(1));
}

#[test]
fn kubectl_forwards_ports_with_and_without_a_websocket() {
    let Some((machine, _processes, pod)) = start() else {
        return;
    };
    for websockets in ["true", "false"] {
        let local = free_port();
        let mut command = machine.command(&format!(
            "port-forward --address 127.0.0.1 a {local}:{}",
            listen(&pod)
        ));
        let mut kubectl = command
            .env("KUBECTL_PORT_FORWARD_WEBSOCKETS", websockets)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let answers = std::panic::catch_unwind(|| {
            ["a\n".to_owned(), "b".repeat(500_000) + "\n"].map(|line| {
                let mut stream = wait_until("kubectl listens", || {
                    TcpStream::connect(("127.0.0.1", local)).ok()
                });
                stream
                    .set_read_timeout(Some(std::time::Duration::from_secs(60)))
                    .unwrap();
                stream.write_all(line.as_bytes()).unwrap();
                let mut answer = String::new();
                stream.read_to_string(&mut answer).unwrap();
                answer == line.to_uppercase()
            })
        });
        kubectl.kill().and_then(|()| kubectl.wait()).unwrap();
        assert_eq!(answers.ok(), Some([true; 2]), "{websockets}");
    }
}

#[test]
fn only_a_credential_with_the_right_gets_in() {
    let Some((machine, _processes, _)) = start() else {
        return;
    };
    machine.kubectl("create clusterrole reader --verb=get,list,patch --resource=pods,pods/exec,pods/portforward,nodes");
    machine.kubectl("create clusterrolebinding reader --clusterrole=reader --user=ada");
    let as_node = format!("--kubeconfig {}", machine.path("n.kubeconfig"));
    for who in ["--as ada", &as_node] {
        for line in [
            format!("exec {who} a -- true"),
            format!("port-forward {who} a :80"),
        ] {
            let refusal = machine.refusal(&line);
            assert!(refusal.contains("cannot create"), "{line}: {refusal}");
        }
        let refusal = machine.refusal(&format!(
            "annotate {who} node n trimtab.dev/exec-keys=mine --overwrite"
        ));
        assert!(refusal.contains("run commands on this node"), "{refusal}");
    }
    machine.kubectl("create role runner --verb=create --resource=pods/exec");
    machine.kubectl("create rolebinding runner --role=runner --user=ada");
    assert_eq!(machine.kubectl("exec --as ada a -- echo in"), "in\n");
}

#[tokio::test]
async fn an_operator_makes_its_typed_calls_over_the_api() -> trimtab::Result<()> {
    let Some((machine, _processes, pod)) = start() else {
        return Ok(());
    };
    let running = App::new("user")
        .start([
            "--kubeconfig",
            &machine.path("data/kubeconfig"),
            "--data-dir",
            &machine.path("user"),
        ])
        .await?;
    let pods = Pod::client(running.cluster());
    let output = pods
        .exec(
            "a",
            Exec::new(["sh", "-c", r#"cat; echo "[$0]" >&2; exit 2"#, ""]).stdin("input"),
        )
        .await?;
    assert_eq!(
        (output.code, &output.stdout[..], &output.stderr[..]),
        (2, &b"input"[..], &b"[]\n"[..])
    );
    assert_eq!(
        pods.exec("a", Exec::new(["echo", "a&b=$c"]))
            .await?
            .text()?,
        "a&b=$c\n"
    );
    assert!(
        pods.exec("a", Exec::new(["yes"]))
            .await
            .unwrap_err()
            .is(trimtab::ApiReason::TooLarge)
    );
    assert!(
        pods.exec("b", Exec::new(["true"]))
            .await
            .unwrap_err()
            .is(trimtab::ApiReason::NotFound)
    );
    assert_eq!(pods.logs("a", Logs::all()).await?, "started\n");

    let (mut connection, mut answer) = (pods.port_forward("a", listen(&pod)).await?, String::new());
    connection.write_all(b"ping\n").await?;
    connection.read_to_string(&mut answer).await?;
    assert_eq!(answer, "PING\n");
    let refused = pods
        .port_forward("a", free_port())
        .await?
        .read_u8()
        .await
        .unwrap_err();
    assert!(
        refused
            .to_string()
            .contains("must listen on its pod's address"),
        "{refused}"
    );
    running.stop().await
}
