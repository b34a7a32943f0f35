//! The defaults and validation of the built-in kinds, case by case, here and on a real API server.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use trimtab_api::{
    ConfigMap, Deployment, Namespace, Node, Pod, ReplicationController, Secret, Service,
};

use crate::nodes::machine::{Machine, list};
use crate::support::{self, Kubernetes};

struct Case {
    line: &'static str,
    refused_field: Option<&'static str>,
    object: Value,
    update: Option<Value>,
}

/// By the name of the case's object: what was stored, or why not.
type CaseResults = BTreeMap<String, Result<Value, String>>;

fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            patch
                .into_iter()
                .for_each(|(key, value)| merge(target.entry(key).or_insert(Value::Null), value));
        }
        (target, patch) => *target = patch,
    }
}

/// An object, and the place in it at which a case's text goes.
fn base(name: &str) -> (Value, &'static str) {
    let (labels, spec) = (
        json!({"app": "a"}),
        json!({"containers": [{"name": "main", "image": "app:1"}]}),
    );
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    let core = |kind: &str, spec: Value| json!({"apiVersion": "v1", "kind": kind, "spec": spec});
    let mut pod = core("Pod", spec);
    pod["metadata"]["labels"] = labels.clone();
    match name {
        "pod" => (pod, "/spec"),
        "container" => (pod, "/spec/containers/0"),
        "volume" => {
            pod["spec"]["volumes"] = json!([{"name": "data"}]);
            (pod, "/spec/volumes/0")
        }
        "service" => (
            core(
                "Service",
                json!({"selector": labels, "ports": [{"port": 80}]}),
            ),
            "/spec",
        ),
        "controller" => (
            core("ReplicationController", json!({"template": template})),
            "/spec",
        ),
        "deployment" => {
            let spec = json!({"selector": {"matchLabels": labels}, "template": template});
            (
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec}),
                "/spec",
            )
        }
        "lease" => (
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}),
            "",
        ),
        "configmap" => (json!({"apiVersion": "v1", "kind": "ConfigMap"}), ""),
        other => (
            json!({"apiVersion": "v1", "kind": other[..1].to_uppercase() + &other[1..]}),
            "",
        ),
    }
}

fn cases() -> Vec<Case> {
    let yaml = |text: &str| {
        trimtab::manifest::parse("case", format!("it: {text}").as_bytes()).unwrap()[0].value()["it"]
            .clone()
    };
    let case = |(number, line): (usize, &'static str)| {
        let columns: Vec<_> = line.split(" | ").collect();
        let (mut object, place) = base(columns[0]);
        merge(object.pointer_mut(place).unwrap(), yaml(columns[2]));
        object["metadata"]["name"] = format!("line-{}", number + 1).into();
        let update = columns.get(3).map(|text| {
            if place.is_empty() {
                yaml(text)
            } else {
                json!({"spec": yaml(text)})
            }
        });
        Case {
            line,
            refused_field: Some(columns[1]).filter(|field| *field != "ok"),
            object,
            update,
        }
    };
    include_str!("cases.txt")
        .lines()
        .enumerate()
        .skip(1)
        .map(case)
        .collect()
}

fn name(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

fn judge(kubeconfig: &Path, cases: &[Case], file: &str) -> CaseResults {
    let kubectl = |arguments: &[&str]| {
        let output = support::kubectl(kubeconfig)
            .args(arguments)
            .args(["-o", "json"])
            .output()
            .unwrap();
        let objects = serde_json::Deserializer::from_slice(&output.stdout)
            .into_iter()
            .map(Result::unwrap);
        (
            objects.collect::<Vec<Value>>(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    let (created, complaints) = kubectl(&["create", "--validate=false", "-f", file]);
    let mut results: CaseResults = created
        .into_iter()
        .map(|object| (name(&object), Ok(object)))
        .collect();
    for case in cases {
        let name = name(&case.object);
        let about_it = complaints
            .split("Error from server")
            .find(|part| part.contains(&format!("{name:?} is")));
        let verdict = results
            .entry(name.clone())
            .or_insert_with(|| Err(about_it.unwrap_or("no answer").to_owned()));
        if let Some(update) = &case.update {
            assert!(verdict.is_ok(), "{}: {verdict:?}", case.line);
            let kind = case.object["kind"].as_str().unwrap();
            let (mut patched, complaint) = kubectl(&[
                "patch",
                kind,
                &name,
                "--type=merge",
                "-p",
                &update.to_string(),
            ]);
            *verdict = patched.pop().ok_or(complaint);
        }
    }
    results
}

fn leaves(value: &Value, path: String, found: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, field)| leaves(field, format!("{path}.{key}"), found)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, item)| leaves(item, format!("{path}[{at}]"), found)),
        Value::Null => {}
        _ => drop(found.insert(path, value.clone())),
    }
}

/// The values of an object. Those that a server picks at random, or that its admission adds, are
/// left out.
fn comparable(object: &Value, line: &str) -> BTreeMap<String, Value> {
    let mut all = BTreeMap::new();
    leaves(object, String::new(), &mut all);
    let admitted = |path: &str| {
        [".spec.tolerations", ".spec.preemptionPolicy"]
            .iter()
            .any(|start| path.starts_with(start))
            || (path == ".spec.priority" && !line.contains("priorityClassName"))
    };
    all.retain(|path, _| !admitted(path));
    for (path, value) in &mut all {
        let is_picked = ["clusterIP", "odePort", "uid", "resourceVersion", "Time"]
            .iter()
            .any(|part| path.contains(part));
        if is_picked && !line.contains(value.to_string().trim_matches('"'))
            || path.ends_with("resourceVersion")
        {
            *value = "any".into();
        }
    }
    all
}

/// The values that decoding and encoding again changes or drops.
fn lost_by_its_type(object: &Value) -> Vec<String> {
    fn again<K: DeserializeOwned + serde::Serialize>(object: &Value) -> Value {
        serde_json::to_value(K::deserialize(object).unwrap()).unwrap()
    }
    let again = match object["kind"].as_str().unwrap() {
        "Pod" => again::<Pod>,
        "Service" => again::<Service>,
        "Deployment" => again::<Deployment>,
        "ReplicationController" => again::<ReplicationController>,
        "Node" => again::<Node>,
        "ConfigMap" => again::<ConfigMap>,
        "Secret" => again::<Secret>,
        _ => again::<Namespace>,
    };
    let [mut before, mut after] = [(); 2].map(|()| BTreeMap::new());
    leaves(object, String::new(), &mut before);
    leaves(&again(object), String::new(), &mut after);
    before
        .into_iter()
        .filter(|(path, value)| after.get(path) != Some(value))
        .map(|(path, _)| path)
        .collect()
}

fn mistakes(
    case: &Case,
    ours: &Result<Value, String>,
    theirs: &Result<Value, String>,
) -> Vec<String> {
    match (case.refused_field, ours, theirs) {
        (Some(field), Err(ours), Err(theirs)) if ours.contains(field) && theirs.contains(field) => {
            Vec::new()
        }
        (None, Ok(ours), Ok(theirs)) => {
            let lost = lost_by_its_type(theirs)
                .into_iter()
                .map(|path| format!("its type loses {path}"));
            let [ours, theirs] = [ours, theirs].map(|object| comparable(object, case.line));
            let differing = ours
                .keys()
                .chain(theirs.keys())
                .filter(|path| ours.get(*path) != theirs.get(*path));
            differing
                .map(|path| {
                    format!(
                        "{path} is {:?} here and {:?} there",
                        ours.get(path),
                        theirs.get(path)
                    )
                })
                .chain(lost)
                .collect()
        }
        _ => vec![format!(
            "here {:?}, there {:?}",
            ours.as_ref().map(drop),
            theirs.as_ref().map(drop)
        )],
    }
}

#[test]
fn each_case_is_refused_for_the_same_field_or_stored_the_same_as_by_kubernetes() {
    let (Some(machine), Some(kubernetes)) = (Machine::new(), Kubernetes::start()) else {
        return;
    };
    let (cases, _server) = (cases(), machine.run(&["--controllers", "none"]));
    let file = machine.write(
        "cases.json",
        list(cases.iter().map(|case| case.object.clone())),
    );
    let ours = judge(machine.path("data/kubeconfig").as_ref(), &cases, &file);
    let theirs = judge(&kubernetes.kubeconfig(), &cases, &file);
    let report = |case: &Case| {
        let found = mistakes(
            case,
            &ours[&name(&case.object)],
            &theirs[&name(&case.object)],
        );
        (!found.is_empty()).then(|| format!("{}\n    {}", case.line, found.join("\n    ")))
    };
    let reports: Vec<_> = cases.iter().filter_map(report).collect();
    assert!(reports.is_empty(), "{}", reports.join("\n"));
}
