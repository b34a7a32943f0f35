//! `status`, its page, and the spans of passes.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::settle::binary;
use crate::support::{Process, have, wait_until};

const MARKUP: &str = "<img src=x onerror=document.title=location.hash>";

/// A server with a pod that waits, for a reason that quotes its user's text.
fn start() -> (TempDir, Process) {
    let dir = TempDir::new().unwrap();
    let metadata = json!({ "name": "stuck", "annotations": { "trimtab.dev/simulate": format!("{MARKUP}\u{1b}[2J") } });
    let container =
        json!({ "name": "a", "image": "a", "envFrom": [{ "secretRef": { "name": "key" } }] });
    let items = json!([
        { "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "key" }, "stringData": { "a": "hunter2" } },
        { "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": { "containers": [container] } },
    ]);
    let file = dir.path().join("pod.json");
    std::fs::write(
        &file,
        json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string(),
    )
    .unwrap();
    let flags = [
        "run",
        "--in-memory",
        "--simulated-nodes",
        "1",
        "--data-dir",
        dir.path().to_str().unwrap(),
        "-f",
        file.to_str().unwrap(),
    ];
    let server = Process::start(binary(), &flags, &dir.path().join("log"));
    wait_until("the pod waits", || {
        status(dir.path(), &[])
            .ok()
            .filter(|text| text.contains("1 waiting") && !text.contains("running"))
    });
    (dir, server)
}

fn status(dir: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(binary())
        .arg("status")
        .args(arguments)
        .arg("--data-dir")
        .arg(dir)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr))
    }
}

#[test]
fn the_command_says_why_an_object_is_stuck_and_the_endpoint_needs_the_token() {
    let (dir, mut server) = start();
    let dir = dir.path();
    assert!(status(dir, &[]).unwrap().contains("Pod/default/stuck"));
    let described = status(dir, &["po/stuck"]).unwrap();
    for line in [
        "State:      waiting",
        "Woken by:   Pod default/stuck",
        "Next pass:  at the next change",
        MARKUP,
    ] {
        assert!(described.contains(line), "{described} lacks {line}");
    }
    let account = status(dir, &["Namespace/default", "-o", "json"]).unwrap();
    assert!(
        account.contains("ServiceAccount default/default"),
        "{account}"
    );
    let all = [described, status(dir, &["-o", "json"]).unwrap()].concat();
    assert!(!all.contains('\u{1b}') && !all.contains("hunter2") && !all.contains("aHVudGVyMg"));
    for (object, cause) in [
        ("pods/other/stuck", "no controller knows"),
        ("secret/key", "handles the kind"),
        ("stuck", "KIND/NAME"),
    ] {
        assert!(
            status(dir, &[object]).unwrap_err().contains(cause),
            "{object}"
        );
    }

    let url = status(dir, &["--url"]).unwrap();
    let (address, token) = url
        .trim()
        .trim_start_matches("http://")
        .split_once("/#")
        .unwrap();
    for (sent, code) in [
        ("", "401"),
        (&"0".repeat(32), "401"),
        (&token[..31], "401"),
        (token, "200"),
    ] {
        let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
        write!(
            stream,
            "GET /status HTTP/1.0\r\nAuthorization: Bearer {sent}\r\n\r\n"
        )
        .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert_eq!(
            (answer.split(' ').nth(1), answer.contains("stuck")),
            (Some(code), code == "200")
        );
    }
    let mode =
        std::os::unix::fs::MetadataExt::mode(&dir.join("trimtab.status-url").metadata().unwrap());
    assert_eq!((mode & 0o077, address.starts_with("127.0.0.1:")), (0, true));

    server.signal("TERM");
    wait_until("it exits", || server.exit_status());
    assert!(
        status(dir, &[])
            .unwrap_err()
            .contains("is `trimtab run` running")
    );
}

#[test]
fn a_browser_shows_the_same_as_text() {
    if !have(&["chromium"]) {
        return;
    }
    let (dir, _server) = start();
    let render = |url: &str| {
        let quiet = [
            "--disable-gpu",
            "--no-first-run",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let mut browser = Command::new("chromium");
        browser
            .args([
                "--headless",
                "--no-sandbox",
                "--virtual-time-budget=1500",
                "--dump-dom",
            ])
            .args(quiet);
        let output = browser
            .arg(format!(
                "--user-data-dir={}",
                dir.path().join("browser").display()
            ))
            .arg(url)
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let url = status(dir.path(), &["--url"]).unwrap();
    let (base, token) = url.trim().split_once('#').unwrap();

    let page = render(url.trim());
    for text in [
        "<td>scheduler</td>",
        "<td>1 waiting</td>",
        "<h2>Pod default/stuck</h2>",
        "&lt;img src=x",
    ] {
        assert!(page.contains(text), "{page} lacks {text}");
    }
    assert!(!page.contains("<img") && !page.contains(token));
    assert!(
        render(&format!("{base}?object=ns/default#{token}"))
            .contains("ServiceAccount default/default")
    );
    let refused = render(base);
    assert!(
        refused.contains("the token is missing") && !refused.contains("default/stuck"),
        "{refused}"
    );
}

#[cfg(feature = "opentelemetry")]
#[test]
fn the_spans_of_passes_reach_a_collector() {
    use std::io::BufRead;

    let collector = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/shop.yaml");
    let dir = TempDir::new().unwrap();
    let mut run = Command::new(binary());
    run.args([
        "run",
        "--in-memory",
        "--simulated-nodes",
        "3",
        "--until-settled",
        "-f",
        manifest,
        "--data-dir",
    ])
    .arg(dir.path());
    run.env_clear().env(
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        format!("http://{}", collector.local_addr().unwrap()),
    );
    let (sender, bodies) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for stream in collector.incoming() {
            let mut stream = std::io::BufReader::new(stream.unwrap());
            let head = Vec::from_iter(
                stream
                    .by_ref()
                    .lines()
                    .map(Result::unwrap)
                    .take_while(|line| !line.is_empty()),
            );
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap()];
            stream.read_exact(&mut body).unwrap();
            sender
                .send(format!("{} {}", head[0], String::from_utf8_lossy(&body)))
                .unwrap();
            stream
                .get_mut()
                .write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
                .unwrap();
        }
    });
    assert!(run.output().unwrap().status.success());
    let sent = String::from_iter(bodies.try_iter());
    for text in ["POST /v1/traces", "service.name", "pass", "scheduler"] {
        assert!(sent.contains(text), "{text}");
    }
}
