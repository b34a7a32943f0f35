//! The same random writes go to trimtab and to a real kube-apiserver, which must answer alike.
//!
//! `TRIMTAB_DIFFERENTIAL_SEEDS=N` runs more sequences.

mod requests;
mod subjects;

use serde_json::Value;

use self::requests::{Request, Sequence};
use self::subjects::Subject;
use super::Server;
use super::client::Client;
use crate::support::{Kubernetes, wait_until};

const SEEDS: u64 = 42;
const STEPS: usize = 20;
/// What each server makes up for itself. Only whether it is there is compared.
const OWN_VALUES: [&str; 4] = [
    "creationTimestamp",
    "deletionTimestamp",
    "resourceVersion",
    "uid",
];

/// One server, and what it last said of the object.
struct Side<'a> {
    client: &'a Client,
    object: Value,
}

impl Side<'_> {
    /// The status code, the answer, and whether anything was stored.
    fn send(&mut self, request: &Request, path: &str) -> (u16, Value, bool) {
        let content_type = format!("Content-Type: {}", request.media_type);
        let mut answer = self.client.send(
            &request.line,
            &[&content_type],
            request.body_for(&self.object).to_string().as_bytes(),
        );
        let mut read = self.client.call(&format!("GET {path}"), &Value::Null);
        let before = std::mem::replace(
            &mut self.object,
            if read.code == 200 {
                read.json()
            } else {
                Value::Null
            },
        );
        (answer.code, answer.json(), before != self.object)
    }
}

fn comparable(mut object: Value) -> Value {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return object;
    };
    metadata
        .iter_mut()
        .filter(|(name, _)| OWN_VALUES.contains(&name.as_str()))
        .for_each(|(_, value)| *value = true.into());
    // Their order follows their times.
    if let Some(Value::Array(entries)) = metadata.remove("managedFields") {
        let by_writer = |entry: Value| {
            let writer = ["manager", "operation", "subresource", "apiVersion"]
                .map(|part| entry[part].as_str().unwrap_or_default());
            (writer.join(" "), entry["fieldsV1"].clone())
        };
        metadata.insert(
            "managedFields".to_owned(),
            entries.into_iter().map(by_writer).collect(),
        );
    }
    object
}

fn differences(ours: &Value, theirs: &Value, path: &str) -> Vec<String> {
    match (ours, theirs) {
        _ if ours == theirs => Vec::new(),
        (Value::Object(a), Value::Object(b)) => {
            let keys = a.keys().chain(b.keys().filter(|key| !a.contains_key(*key)));
            keys.flat_map(|key| differences(&ours[key], &theirs[key], &format!("{path}.{key}")))
                .collect()
        }
        _ => vec![format!("{path} is {ours}, and {theirs} in Kubernetes")],
    }
}

/// The codes of a sequence, or the first step at which the servers part.
fn run(clients: [&Client; 2], subject: &Subject, seed: u64) -> Result<Vec<u16>, String> {
    let [mut ours, mut theirs] = clients.map(|client| Side {
        client,
        object: Value::Null,
    });
    let (mut sequence, mut codes) = (Sequence::new(subject, seed), Vec::new());
    for step in 0..STEPS {
        let (request, before) = (
            sequence.next(&theirs.object),
            comparable(theirs.object.clone()),
        );
        let (code, answer, stored) = ours.send(&request, &sequence.path());
        let (their_code, their_answer, they_stored) = theirs.send(&request, &sequence.path());
        let mut found = differences(
            &comparable(ours.object.clone()),
            &comparable(theirs.object.clone()),
            "",
        );
        // Kubernetes blames itself for a malformed apply or strategic merge patch.
        if code != their_code && !(their_code == 500 && matches!(code, 400 | 422)) {
            found = vec![format!(
                "{code} {}, and {their_code} {} in Kubernetes",
                answer["message"], their_answer["message"]
            )];
        } else if stored && !they_stored {
            found.push("it was stored again, unlike in Kubernetes".to_owned());
        }
        if !found.is_empty() {
            let (line, media_type, body, found) = (
                &request.line,
                request.media_type,
                &request.body,
                found.join("\n  "),
            );
            return Err(format!(
                "seed {seed}, step {step}: {line} {media_type} {body}\n  on {before}\n  {found}"
            ));
        }
        codes.push(code);
    }
    Ok(codes)
}

#[test]
fn random_writes_are_answered_as_by_kube_apiserver() {
    let Some(reference) = Kubernetes::start() else {
        return;
    };
    let server = Server::start_in(
        tempfile::tempdir().unwrap(),
        &["--in-memory", "--controllers", "none"],
    );
    let (clients, subjects) = ([server.admin(), Client::of(&reference)], subjects::all());
    for client in &clients {
        client.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &subjects::definition(),
        );
        let is_served = |subject: &Subject| {
            client
                .call(&format!("GET {}", subject.collection), &Value::Null)
                .code
                == 200
        };
        wait_until("the defined kind is served", || {
            subjects.iter().all(is_served).then_some(())
        });
    }
    let seeds =
        std::env::var("TRIMTAB_DIFFERENTIAL_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let runs: Vec<_> = (0..seeds)
        .zip(subjects.iter().cycle())
        .map(|(seed, subject)| run(clients.each_ref(), subject, seed))
        .collect();
    let failures: Vec<_> = runs.iter().filter_map(|run| run.clone().err()).collect();
    assert!(
        failures.is_empty(),
        "{} of {seeds} sequences differ:\n{}",
        failures.len(),
        failures.join("\n")
    );

    let codes: Vec<_> = runs.into_iter().flatten().flatten().collect();
    let counts = [200, 201, 400, 404, 409, 422]
        .map(|wanted| (wanted, codes.iter().filter(|code| **code == wanted).count()));
    println!("{} requests: {counts:?}", codes.len());
    assert!(
        counts.iter().all(|(_, count)| *count > 0) && counts[0].1 > codes.len() / 3,
        "the requests are lopsided: {counts:?}"
    );
}
