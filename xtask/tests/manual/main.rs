//! Checks every code block of the README and of `docs/`.
//! `docs/internals/development.md` describes the marks that steer it.

#![cfg(unix)]

mod attributes;
mod page;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use page::Page;
use support::Kubernetes;
use trimtab_test_support as support;

const PATIENCE: Duration = Duration::from_secs(120);

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The paths in the checkout of the pages in a folder and below it, except the generated ones.
fn names_in(folder: &str) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root().join(folder)).unwrap() {
        let name = format!("{folder}/{}", entry.unwrap().file_name().display());
        if name.ends_with(".md") {
            names.push(name);
        } else if name != "docs/generated" && root().join(&name).is_dir() {
            names.extend(names_in(&name));
        }
    }
    names
}

/// Each page by its path in the checkout.
fn pages() -> Vec<(String, Page)> {
    let read = |name: String| {
        let page = Page::read(&fs::read_to_string(root().join(&name)).unwrap());
        let page = page.unwrap_or_else(|why| panic!("{name}: {why}"));
        (name, page)
    };
    names_in("docs")
        .into_iter()
        .chain(["README.md".to_owned()])
        .map(read)
        .collect()
}

#[test]
fn each_block_is_checked_or_says_why_not() {
    let doctests = fs::read_to_string(root().join("controllers/src/manual.rs")).unwrap();
    for (name, page) in pages() {
        let is_compiled = doctests.contains(&format!("\"../../{name}\""));
        assert!(
            is_compiled || !page.has_rust,
            "{name} has Rust: include it in controllers/src/manual.rs"
        );
    }
}

#[test]
#[ignore = "`cargo xtask manual` builds the programs and runs it"]
fn the_commands_of_each_page_work() {
    assert!(
        support::have(&["etcd", "kube-apiserver", "kubectl"]),
        "the manual's commands need these programs"
    );
    let queue = Mutex::new(
        pages()
            .into_iter()
            .filter(|(_, page)| !page.script.is_empty()),
    );
    let next = || queue.lock().unwrap().next();
    let work = || {
        let failures =
            std::iter::from_fn(next).filter_map(|(name, page)| Some((name, follow(&page).err()?)));
        failures
            .map(|(name, why)| format!("\n==== {name}: {why}"))
            .collect::<String>()
    };
    let failures = std::thread::scope(|scope| {
        let other = scope.spawn(work);
        work() + &other.join().unwrap()
    });
    assert!(failures.is_empty(), "{failures}");
}

/// Runs a page's script in a new home, from a folder that has the checkout's manifests and docs.
fn follow(page: &Page) -> Result<(), String> {
    let home = tempfile::tempdir().unwrap();
    let (checkout, log) = (home.path().join("checkout"), home.path().join("log"));
    fs::create_dir(&checkout).unwrap();
    for folder in ["controllers", "docs"] {
        std::os::unix::fs::symlink(root().join(folder), checkout.join(folder)).unwrap();
    }
    for port in &page.ports {
        TcpListener::bind(("127.0.0.1", *port))
            .map_err(|error| format!("it needs the port {port}: {error}"))?;
    }
    // With this flag a webhook's Service is found by its endpoints, so that no cluster address is
    // ever dialled.
    let cluster = page
        .needs_kubernetes
        .then(|| Kubernetes::start_with(&["--enable-aggregator-routing"]).unwrap());
    if let Some(cluster) = &cluster {
        fs::create_dir(home.path().join(".kube")).unwrap();
        fs::copy(cluster.kubeconfig(), home.path().join(".kube/config")).unwrap();
    }

    let mut bash = Command::new("bash");
    bash.arg("-c").arg(format!(
        "{}\n{}\nstop",
        include_str!("reader.sh"),
        page.script
    ));
    bash.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", home.path())
        .env("TMPDIR", home.path());
    bash.env(
        "BUILT",
        Path::new(env!("CARGO_BIN_EXE_xtask")).parent().unwrap(),
    );
    let output = File::create(&log).unwrap();
    bash.stdin(Stdio::null())
        .stdout(output.try_clone().unwrap())
        .stderr(output);
    let (mut script, started) = (
        bash.current_dir(checkout).process_group(0).spawn().unwrap(),
        Instant::now(),
    );
    while script.try_wait().unwrap().is_none() && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(50));
    }
    if script.try_wait().unwrap().is_none() {
        Command::new("bash")
            .args(["-c", &format!("kill -- -{}", script.id())])
            .status()
            .unwrap();
    }
    let (status, output) = (script.wait().unwrap(), fs::read_to_string(log).unwrap());
    if status.success() {
        Ok(())
    } else {
        Err(format!(
            "{status} after {:.0?}\n{output}",
            started.elapsed()
        ))
    }
}
