//! The API, a directory and a URL at once.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};
use trimtab_api::Pod;

use super::machine::{Machine, pod, reported_pids, sleeper};
use crate::support::wait_until;

/// Serves a file, and answers 503 while it is missing.
fn serve(file: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/pods", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            let (status, body) =
                fs::read_to_string(&file).map_or((503, String::new()), |body| (200, body));
            let _ = write!(client, "HTTP/1.0 {status} -\r\n\r\n{body}");
        }
    });
    url
}

fn named(name: &str) -> Value {
    pod(name, json!({"containers": [sleeper("main")]}))
}

#[test]
fn three_sources_give_three_pods_and_a_silent_one_holds_up_only_for_a_time() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let container =
        json!({"name": "main", "image": "local", "entrypoint": ["sleep"], "command": ["900"]});
    let served = machine.write(
        "served.json",
        json!([{"version": "v1beta1", "id": "same", "containers": [container]}]),
    );
    let file = machine.write("pods/same.json", named("same"));
    let (url, folder) = (serve(served.clone()), machine.path("pods"));
    let run = |grace| {
        let sources = [
            "--pod-dir",
            &folder,
            "--pod-url",
            &url,
            "--source-period",
            "100ms",
            "--source-grace",
            grace,
        ];
        machine.run(&[&["--node", "n"], &sources[..]].concat())
    };
    let mut server = run("1h");
    machine.apply([named("same")]);
    let pods = machine.await_ready(3, |_| true);
    let source = |pod: &Pod| {
        pod.metadata
            .annotations
            .get("kubernetes.io/config.source")
            .cloned()
            .unwrap_or_default()
    };
    let sources: Vec<_> = pods
        .iter()
        .map(|pod| format!("{} {}", pod.metadata.name, source(pod)))
        .collect();
    assert_eq!(sources, ["same ", "same-n file", "same-n-http http"]);
    assert_eq!(machine.pod_processes(), reported_pids(&pods));

    // A mirror only shows its pod.
    assert!(
        machine
            .refusal("set image pod/same-n main=other")
            .contains("mirror")
    );
    machine.kubectl("delete pod same-n --wait=false");
    assert_eq!(
        reported_pids(&machine.await_ready(3, |pod| pod.metadata.uid != pods[1].metadata.uid)),
        reported_pids(&pods)
    );

    server.kill();
    [served, file]
        .iter()
        .for_each(|path| fs::remove_file(path).unwrap());
    machine.write("pods/new.json", named("new"));
    server = run("1h");
    // The new pod shows that the directory has been read.
    let within_grace = machine.await_ready(4, |_| true);
    assert_eq!(reported_pids(&within_grace[1..]), reported_pids(&pods));
    assert_eq!(machine.pod_processes(), reported_pids(&within_grace));

    server.kill();
    server = run("500ms");
    let after_grace = machine.await_ready(3, |pod| pod.metadata.name != "same-n");
    assert_eq!(
        reported_pids(&after_grace[1..]),
        reported_pids([&pods[0], &pods[2]])
    );
    assert_eq!(machine.pod_processes(), reported_pids(&after_grace));
    assert!(
        server
            .log()
            .contains("the http source has not reported within 500ms")
    );

    machine.write("served.json", "");
    wait_until("the URL's pod is stopped", || {
        (machine.pod_processes() == reported_pids(&after_grace[..2])).then_some(())
    });
}
