//! What is accepted can be bound, read, backed up and deleted.

mod generated;
mod services;

use std::fs;
use std::process::Command;

use super::*;
use crate::support::Etcd;

const BOUND_PODS: &str = "/api/v1/namespaces/default/boundpods";

/// Where a server keeps its objects.
#[derive(Clone, Copy)]
enum Store<'a> {
    Memory,
    Embedded,
    /// With a prefix.
    #[cfg_attr(
        not(feature = "etcd"),
        expect(dead_code, reason = "the binary lacks that store")
    )]
    Etcd(&'a Etcd, &'a str),
}

impl Store<'_> {
    fn flags(self) -> Vec<String> {
        match self {
            Self::Memory => vec!["--in-memory".into()],
            Self::Embedded => Vec::new(),
            Self::Etcd(etcd, prefix) => vec![
                format!("--etcd={}", etcd.url()),
                format!("--etcd-prefix={prefix}"),
            ],
        }
    }

    /// With a controller that has nothing to do, so that only the test writes.
    fn serve(self, folder: TempDir) -> Server {
        let flags = self.flags();
        let flags: Vec<_> = flags
            .iter()
            .map(String::as_str)
            .chain(["--controllers", "deployment"])
            .collect();
        Server::start_in(folder, &flags)
    }

    fn command(self, folder: &TempDir, arguments: &[&str]) -> Vec<u8> {
        let mut command = Command::new(TRIMTAB);
        command
            .current_dir(folder)
            .args(arguments)
            .args(["--data-dir", "data"])
            .args(self.flags());
        let output = command.output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    fn export(self, server: &Server) -> Vec<u8> {
        self.command(&server.folder, &["export"])
    }

    fn restore(self, export: &[u8]) -> Server {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("export.json"), export).unwrap();
        self.command(&folder, &["import", "-f", "export.json"]);
        self.serve(folder)
    }
}

fn bind(admin: &Client, name: &str, node: &str) {
    let binding =
        json!({ "metadata": { "name": name }, "target": { "kind": "Node", "name": node } });
    admin.create(&format!("{PODS}/{name}/binding"), &binding);
}
