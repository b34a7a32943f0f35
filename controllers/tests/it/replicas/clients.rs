//! Clients that move between replicas at random, and record what they see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::api::{Api, items, name, version};
use super::fleet::{DEPLOYMENTS, deployment, is_rolled_out};
use super::history::{ListAndWatch, Operation, OperationResult, VersionedList};

/// Each is a ConfigMap, whose finalizers are the list.
pub const KEYS: &str = "/api/v1/namespaces/default/configmaps";
/// The 4 nodes have room for 16, which the surge of a rollout exceeds.
pub const REPLICAS: usize = 14;
const PODS_PER_NODE: usize = 4;
/// Clients move on to new keys after this many ticks, so that lists stay short.
const TICKS_PER_KEY_SET: u64 = 600;

pub struct Clients {
    pub apis: Vec<Api>,
    pub clock: AtomicU64,
    pub is_working: AtomicBool,
    /// The version that watchers of each collection must reach before they end.
    pub goals: std::sync::Mutex<BTreeMap<&'static str, u64>>,
    pub has_failed: AtomicBool,
}

pub fn state(object: &Value) -> VersionedList {
    let list = serde_json::from_value::<Option<_>>(object["metadata"]["finalizers"].clone())
        .unwrap()
        .unwrap_or_default();
    VersionedList {
        key: name(object).to_owned(),
        list,
        version: version(object),
    }
}

impl Clients {
    fn any(&self, rng: &mut fastrand::Rng) -> &Api {
        &self.apis[rng.usize(..self.apis.len())]
    }

    fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Ordering::SeqCst)
    }

    fn goes_on(&self) -> bool {
        std::thread::sleep(Duration::from_millis(30));
        !self.has_failed.load(Ordering::SeqCst)
    }

    pub fn read_and_append(&self, seed: u64) -> Vec<Operation> {
        let (mut rng, mut operations, mut created) =
            (fastrand::Rng::with_seed(seed), Vec::new(), BTreeSet::new());
        let mut api = self.any(&mut rng);
        while self.goes_on() && self.is_working.load(Ordering::SeqCst) {
            // If they moved for each request, all clients would soon be waiting for a paused
            // replica.
            if rng.u8(..25) == 0 {
                api = self.any(&mut rng);
            }
            let began = self.tick();
            let key = format!("k{}-{}", began / TICKS_PER_KEY_SET, rng.u8(..3));
            if !created.contains(&key) {
                let body = json!({"metadata": {"name": key, "finalizers": ["example.com/start"]}});
                created.extend(
                    matches!(api.send("POST", KEYS, &body), Some((201 | 409, _))).then_some(key),
                );
                continue;
            }
            let (path, appends) = (
                format!("{KEYS}/{key}"),
                rng.bool().then(|| format!("example.com/t{began}")),
            );
            let answer = match &appends {
                Some(item) => api.send(
                    "PATCH",
                    &path,
                    &json!([{"op": "add", "path": "/metadata/finalizers/-", "value": item}]),
                ),
                None => api.send("GET", &path, &Value::Null),
            };
            let outcome = match answer {
                Some((200, object)) => OperationResult::Saw(state(&object)),
                Some((409 | 503, _)) => OperationResult::Refused,
                Some((504, _)) | None => OperationResult::Unknown,
                Some((status, answer)) => panic!("{path} gave {status}: {answer}"),
            };
            operations.push(Operation {
                key,
                appends,
                began,
                ended: self.tick(),
                outcome,
            });
        }
        operations
    }

    /// Rolls out one release after another, and gives the last.
    pub fn roll(&self, seed: u64) -> usize {
        let mut rng = fastrand::Rng::with_seed(seed);
        for release in 0.. {
            // A request that was given up may still land, and must not bring back an earlier
            // release.
            let patch = json!([
                {"op": "test", "path": "/spec/template/spec/containers/0/image", "value": format!("web:{}", release.max(1) - 1)},
                {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": format!("web:{release}")},
            ]);
            crate::support::wait_until("a rollout ends", || {
                let api = self.any(&mut rng);
                match release {
                    0 => api.send("POST", DEPLOYMENTS, &deployment(REPLICAS, 0)),
                    _ => api.send("PATCH", &format!("{DEPLOYMENTS}/web"), &patch),
                };
                (!self.goes_on() || is_rolled_out(api, REPLICAS, release)).then_some(())
            });
            if !self.goes_on() || !self.is_working.load(Ordering::SeqCst) {
                return release;
            }
        }
        unreachable!()
    }

    /// Lists, then watches; it lists again only when a version has expired. A deleted object has
    /// `"gone": true`.
    pub fn watch(&self, collection: &'static str, seed: u64) -> Vec<ListAndWatch<Value>> {
        let (mut rng, mut watches, mut position) =
            (fastrand::Rng::with_seed(seed), Vec::new(), None::<u64>);
        let mut rounds_past_goal = 0;
        while self.goes_on() && rounds_past_goal < 30 {
            match self.goals.lock().unwrap().get(collection) {
                Some(goal) if position >= Some(*goal) => break,
                goal => rounds_past_goal += usize::from(goal.is_some()),
            }
            let api = self.any(&mut rng);
            let Some(after) = position else {
                let Some(list) = api.get(collection) else {
                    continue;
                };
                position = Some(version(&list));
                watches.push(ListAndWatch {
                    version: version(&list),
                    listed: items(&list).to_vec(),
                    events: Vec::new(),
                });
                continue;
            };
            for mut event in api.watch(collection, after) {
                if event["type"] == "ERROR" {
                    position = position.filter(|_| event["object"]["code"] != 410);
                    break;
                }
                position = Some(version(&event["object"]));
                event["object"]["gone"] = (event["type"] == "DELETED").into();
                watches
                    .last_mut()
                    .unwrap()
                    .events
                    .push(event["object"].take());
            }
        }
        watches
    }
}

/// No node was ever overfull, and each release had just its number of pods in all its life. Gives
/// the pods seen.
pub fn check_pods(watches: &[ListAndWatch<Value>]) -> usize {
    let mut releases: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for list_and_watch in watches {
        let mut nodes = BTreeMap::new();
        for pod in list_and_watch.listed.iter().chain(&list_and_watch.events) {
            let of_release = releases
                .entry(pod["spec"]["containers"][0]["image"].to_string())
                .or_default();
            of_release.insert(pod["metadata"]["uid"].as_str().unwrap());
            assert!(of_release.len() <= REPLICAS, "a pod too many: {pod}");
            let node = pod["spec"]["nodeName"]
                .as_str()
                .filter(|_| pod["gone"] != true);
            nodes.insert(name(pod), node);
            let neighbours = nodes
                .values()
                .filter(|other| other.is_some() && **other == node)
                .count();
            assert!(
                neighbours <= PODS_PER_NODE,
                "{node:?} is overfull with {pod}"
            );
        }
    }
    releases.values().map(BTreeSet::len).sum()
}
