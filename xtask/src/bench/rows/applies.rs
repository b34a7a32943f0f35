//! Server-side applies of custom objects that have a schema and CEL rules.

use std::time::Instant;

use serde_json::{Value, json};

use super::{Round, Samples};
use crate::bench::api::{Api, Fallible, ensure, in_parallel, name};
use crate::bench::report::{Sample, Target};
use crate::bench::systems::{self, Trimtab};

const CLIENTS: usize = 32;
const OBJECTS: usize = 3200;
/// The first apply of an object creates it, and each other changes it.
const GENERATIONS: usize = 3;
const QUEUES: &str = "/apis/bench.example.com/v1/namespaces/load/queues";

pub(super) fn custom_objects(round: &Round<'_>) -> Samples {
    let ours = per_second(&Trimtab::start(round.programs, &[])?.api()?)?;
    let theirs = per_second(&Api::connect(&systems::kubernetes(0)?.kubeconfig())?)?;
    let what = "Custom objects from 32 clients, beside kube-apiserver: applies/s";
    Ok(vec![Sample::beside(
        what,
        ours,
        theirs,
        Target::AtLeast(8.0),
    )])
}

fn definition() -> Value {
    let (text, number) = (
        json!({ "type": "string", "maxLength": 63 }),
        json!({ "type": "integer", "minimum": 0 }),
    );
    let port = json!({ "type": "object", "required": ["name"], "properties": { "name": text, "port": number } });
    let spec = json!({
        "type": "object",
        "required": ["engine", "min", "max", "ports"],
        "properties": {
            "engine": { "type": "string", "maxLength": 20, "pattern": "^[a-z]+$" },
            "min": number,
            "max": number,
            "mode": { "type": "string", "enum": ["Fast", "Safe"], "default": "Safe" },
            "settings": { "type": "object", "additionalProperties": text },
            "ports": {
                "type": "array", "maxItems": 16, "items": port,
                "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"],
            },
        },
        "x-kubernetes-validations": [
            { "rule": "self.min <= self.max", "message": "min is over max" },
            { "rule": "self.engine == oldSelf.engine" },
            { "rule": "self.ports.all(p, self.ports.exists_one(q, q.port == p.port))" },
        ],
    });
    let schema = json!({ "openAPIV3Schema": { "type": "object", "properties": { "spec": spec } } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": { "name": "queues.bench.example.com" },
        "spec": {
            "group": "bench.example.com", "scope": "Namespaced", "names": { "kind": "Queue", "plural": "queues" },
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
        },
    })
}

fn apply(api: &Api, number: usize, max: usize) -> Fallible {
    let queue = json!({
        "apiVersion": "bench.example.com/v1", "kind": "Queue",
        "metadata": { "name": format!("queue-{number}"), "labels": { "team": "load" } },
        "spec": {
            "engine": "disk", "min": 1, "max": max,
            "settings": { "retention": "7d", "compression": "none", "sync": "always" },
            "ports": [{ "name": "client", "port": 5672 }, { "name": "peer", "port": 7000 }, { "name": "metrics", "port": 9090 }],
        },
    });
    api.apply(QUEUES, &queue)
}

fn per_second(api: &Api) -> Fallible<f64> {
    api.create_namespace("load")?;
    api.define(&definition(), QUEUES)?;
    // For some seconds after a CRD is established, kube-apiserver holds each create back.
    std::thread::sleep(std::time::Duration::from_secs(5));
    let (numbers, started) = (Vec::from_iter(0..OBJECTS), Instant::now());
    in_parallel(CLIENTS, &numbers, |number| {
        (1..=GENERATIONS).try_for_each(|max| apply(api, *number, max))
    })?;
    let seconds = started.elapsed().as_secs_f64();

    let refusal = apply(api, 0, 0).err().map(|error| error.to_string());
    ensure(
        refusal.is_some_and(|it| it.contains("min is over max")),
        || "a CEL rule is not enforced".to_owned(),
    )?;
    let mut count = 0;
    api.each(QUEUES, |queue| {
        count += 1;
        let (metadata, spec) = (&queue["metadata"], &queue["spec"]);
        let is_right = metadata["generation"] == GENERATIONS
            && metadata["managedFields"][0]["operation"] == "Apply"
            && spec["max"] == GENERATIONS
            && spec["mode"] == "Safe";
        ensure(is_right, || format!("{} is {queue}", name(queue)))
    })?;
    ensure(count == OBJECTS, || format!("{count} queues are stored"))?;
    Ok((OBJECTS * GENERATIONS) as f64 / seconds)
}
