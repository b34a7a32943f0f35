//! The data directory: credentials, certificates and the store.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::{CONFIG_MAPS, Client, Server, named};

#[test]
fn credentials_outlast_a_restart_and_no_file_that_holds_them_is_open_to_others() {
    let first = Server::start_in(tempfile::tempdir().unwrap(), &[]);
    let (admin, tenant) = (first.admin(), first.scoped("--namespace", "default"));
    tenant.create(CONFIG_MAPS, &named("a"));
    let token = admin.token.clone().unwrap();
    let files = std::fs::read_dir(first.folder.path().join("data"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let holds_token = |path: &_| {
        std::fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&token))
    };
    let secret: Vec<_> = files.filter(holds_token).collect();
    assert!(secret.len() >= 2, "{secret:?}");
    for path in secret {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o777,
            0o600,
            "{path:?}"
        );
    }
    assert!(!first.process.log().contains(&token));

    let kubeconfig = first.kubeconfig();
    let folder = first.stop();
    assert!(!kubeconfig.exists());
    let second = Server::start_in(folder, &[]);
    for client in [admin, tenant] {
        Client {
            address: second.admin().address,
            ..client
        }
        .get(&format!("{CONFIG_MAPS}/a"));
    }
    let stranger = Client {
        token: Server::start().admin().token,
        ..second.admin()
    };
    stranger.expect(401, &format!("GET {CONFIG_MAPS}"), &Value::Null);
}

#[test]
fn a_second_run_keeps_its_files_apart_from_a_live_servers() {
    for flags in [&[][..], &["--in-memory"]] {
        let live = Server::start_in(tempfile::tempdir().unwrap(), flags);
        let (data, before) = (
            live.folder.path().join("data"),
            std::fs::read(live.kubeconfig()).unwrap(),
        );
        let arguments = ["run", "--in-memory", "--data-dir", data.to_str().unwrap()];
        let mut second = crate::support::Process::start(
            super::TRIMTAB,
            &arguments,
            &live.folder.path().join("log-2"),
        );
        let own = second.wait_until("it is ready", || {
            std::fs::read(data.join("run-2/kubeconfig")).ok()
        });
        assert!(
            second.log().contains("is in use by process"),
            "{}",
            second.log()
        );
        Client::new(&own).create(CONFIG_MAPS, &named("a"));
        second.signal("TERM");
        crate::support::wait_until("it exits", || second.exit_status());
        assert_eq!(std::fs::read(live.kubeconfig()).unwrap(), before);
        live.admin().create(CONFIG_MAPS, &named("a"));
    }
}

#[test]
fn migrate_takes_a_store_that_exists_and_makes_none() {
    let folder = Server::start_in(tempfile::tempdir().unwrap(), &[]).stop();
    let migrate = |name| {
        let mut command = std::process::Command::new(super::TRIMTAB);
        command
            .args(["migrate", "--data-dir"])
            .arg(folder.path().join(name))
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(["data", "mistyped"].map(migrate), [Some(0), Some(2)]);
    assert!(!folder.path().join("mistyped").exists());
}

#[test]
fn the_users_own_certificate_is_served_under_the_advertised_name() {
    let folder = tempfile::tempdir().unwrap();
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let [chain, key] =
        ["tls.crt", "tls.key"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&chain, own.cert.pem()).unwrap();
    std::fs::write(&key, own.signing_key.serialize_pem()).unwrap();
    let flags = [
        "--in-memory",
        "--tls-cert",
        &chain,
        "--tls-key",
        &key,
        "--tls-ca",
        &chain,
        "--advertise",
        "localhost",
    ];
    let server = Server::start_in(folder, &flags);
    let kubeconfig = std::fs::read_to_string(server.kubeconfig()).unwrap();
    assert!(kubeconfig.contains(&base64::Engine::encode(
        &base64::prelude::BASE64_STANDARD,
        own.cert.pem()
    )));
    assert_eq!(server.admin().get("/version")["major"], "1");
}
