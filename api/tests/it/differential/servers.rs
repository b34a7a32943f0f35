//! The two servers, behind the same calls.

use std::io::{Read, Write as _};
use std::net::TcpStream;

use serde_json::{Value, json};
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab::{Bundle, Kind};
use trimtab_core::backend::{Action, Write};
use trimtab_core::resource::table;
use trimtab_test_support::{Kubernetes, Process, free_port};

use super::cases::Verb;
use super::known;

#[derive(Debug)]
pub(super) struct Cause {
    pub(super) field: String,
    pub(super) reason: String,
    pub(super) message: String,
}

#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) code: u16,
    pub(super) message: String,
    pub(super) causes: Vec<Cause>,
}

pub(super) type Answer = Result<Value, Refusal>;

/// The name of each column of a table, whether it is wide, and one object's cell.
pub(super) type Row = Vec<(String, bool, Value)>;

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The kind in the object's version, and the object's key.
fn locate(object: &Value) -> (Kind, Key) {
    let kind = trimtab_api::all_kinds()
        .into_iter()
        .find(|kind| object["kind"] == kind.name());
    let mut spec = kind.unwrap().spec().clone();
    spec.version = text(&object["apiVersion"])
        .rsplit('/')
        .next()
        .unwrap()
        .to_owned();
    let namespace = if spec.namespaced { "default" } else { "" };
    (
        Kind::from_spec(spec),
        Key::new(namespace, &text(&object["metadata"]["name"])),
    )
}

pub(super) struct Ours(TestCluster);

impl Ours {
    pub(super) async fn start() -> Self {
        let app = App::new("test").with(
            Bundle::new()
                .kinds(trimtab_api::all_kinds())
                .runs_control_plane(),
        );
        Self(TestCluster::start(app).await.unwrap())
    }

    pub(super) async fn write(&self, verb: Verb, object: &Value, dry_run: bool) -> Answer {
        let (kind, key) = locate(object);
        let action = if verb == Verb::Create {
            Action::Create
        } else {
            Action::Replace
        };
        let mut write = Write::new(&kind, key, action(object.clone()));
        write.subresource = (verb == Verb::Status).then(|| "status".to_owned());
        write.dry_run = dry_run;
        let written = self.0.backend().write(write).await.map_err(|error| {
            let causes = error.violations().iter().map(|it| Cause {
                field: it.field.clone(),
                reason: it.kind.reason().to_owned(),
                message: it.message.clone(),
            });
            Refusal {
                code: error.reason().code(),
                message: error.to_string(),
                causes: causes.collect(),
            }
        })?;
        let json = written.document.unwrap().json_in(kind.api_version());
        Ok(serde_json::from_slice(&json.unwrap()).unwrap())
    }

    pub(super) async fn get(&self, object: &Value) -> Value {
        let (kind, key) = locate(object);
        let stored = self.0.backend().get(&kind, &key).await.unwrap();
        serde_json::from_slice(&stored.json_in(kind.api_version()).unwrap()).unwrap()
    }

    pub(super) async fn row(&self, object: &Value) -> Row {
        let kind = trimtab_api::all_kinds()
            .into_iter()
            .find(|kind| object["kind"] == kind.name())
            .unwrap();
        let stored = self.0.backend().get(&kind, &locate(object).1).await;
        let stored = stored.unwrap().value().unwrap();
        let columns = table::columns(&kind).into_iter();
        columns
            .map(|it| (it.name.clone(), it.wide, table::cell(&it, &stored)))
            .collect()
    }
}

/// kube-apiserver, behind a `kubectl proxy` that spares the test TLS.
pub(super) struct Theirs {
    port: u16,
    _proxy: Process,
    _kubernetes: Kubernetes,
}

impl Theirs {
    pub(super) fn start() -> Option<Self> {
        let off = known::PLUG_INS_WE_LACK.join(",");
        let kubernetes = Kubernetes::start_with(&[&format!("--disable-admission-plugins={off}")])?;
        let (port, kubeconfig) = (free_port(), kubernetes.kubeconfig());
        let arguments = [
            "proxy".to_owned(),
            format!("--port={port}"),
            format!("--kubeconfig={}", kubeconfig.display()),
        ];
        let mut proxy = Process::start(
            "kubectl",
            &arguments,
            &kubeconfig.with_file_name("proxy.log"),
        );
        proxy.wait_until("the proxy listens", || {
            TcpStream::connect(("127.0.0.1", port)).ok()
        });
        Some(Self {
            port,
            _proxy: proxy,
            _kubernetes: kubernetes,
        })
    }

    fn request(&self, method: &str, path: &str, accept: &str, body: &str) -> Value {
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: localhost\r\nAccept: application/json{accept}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut stream, mut answer) = (
            TcpStream::connect(("127.0.0.1", self.port)).unwrap(),
            String::new(),
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        // A panic in kube-apiserver gives plain text.
        let (_, body) = answer.split_once("\r\n\r\n").unwrap();
        serde_json::from_str(body)
            .unwrap_or(json!({ "kind": "Status", "code": 500, "message": body }))
    }

    pub(super) fn write(&self, verb: Verb, object: &Value, dry_run: bool) -> Answer {
        let (collection, own) = paths(object);
        let (method, path) = match verb {
            Verb::Create => ("POST", collection),
            Verb::Update => ("PUT", own),
            Verb::Status => ("PUT", own + "/status"),
        };
        let path = path + if dry_run { "?dryRun=All" } else { "" };
        let answer = self.request(method, &path, "", &object.to_string());
        if answer["kind"] != "Status" {
            return Ok(answer);
        }
        let causes = answer["details"]["causes"].as_array().into_iter().flatten();
        let causes = causes.map(|it| Cause {
            field: text(&it["field"]),
            reason: text(&it["reason"]),
            message: text(&it["message"]),
        });
        Err(Refusal {
            code: answer["code"].as_u64().unwrap().try_into().unwrap(),
            message: text(&answer["message"]),
            causes: causes.collect(),
        })
    }

    pub(super) fn get(&self, object: &Value) -> Value {
        self.request("GET", &paths(object).1, "", "")
    }

    pub(super) fn row(&self, object: &Value) -> Row {
        let table = self.request("GET", &paths(object).1, ";as=Table;v=v1;g=meta.k8s.io", "");
        let columns = table["columnDefinitions"].as_array().unwrap().iter();
        let cells = columns.zip(table["rows"][0]["cells"].as_array().unwrap());
        cells
            .map(|(column, cell)| (text(&column["name"]), column["priority"] != 0, cell.clone()))
            .collect()
    }
}

/// The paths of an object's collection, and of itself.
fn paths(object: &Value) -> (String, String) {
    let (kind, key) = locate(object);
    let root = if kind.group().is_empty() {
        "api"
    } else {
        "apis"
    };
    let scope = match key.namespace() {
        "" => String::new(),
        namespace => format!("/namespaces/{namespace}"),
    };
    let collection = format!("/{root}/{}{scope}/{}", kind.api_version(), kind.plural());
    (collection.clone(), format!("{collection}/{}", key.name()))
}
