//! What each pod's ConfigMaps and Secrets held when it started.

use std::collections::BTreeMap;

use serde_json::Value;
use trimtab_core::Key;
use trimtab_core::backend::Document;

use super::journal::Objects;

/// A ConfigMap or a Secret, or one key of it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    id: &'static str,
    object: Key,
    key: Option<String>,
}

impl Source {
    fn read(&self, document: &Document) -> [Value; 2] {
        let object = document.shared_value();
        ["data", "binaryData"].map(|part| match &self.key {
            Some(key) => object[part][key].clone(),
            None => object[part].clone(),
        })
    }
}

#[derive(Default)]
pub(super) struct Starts {
    /// By the pod's uid. A source that is not there yet is read when it comes, as a kubelet waits for it.
    read: BTreeMap<String, BTreeMap<Source, Option<Document>>>,
    /// Every state of each ConfigMap and Secret.
    past: Vec<Document>,
}

impl Starts {
    pub(super) fn note(&mut self, object: &Document, is_removed: bool, objects: &Objects) {
        match object.kind().id() {
            "pods" if is_removed => drop(self.read.remove(object.uid())),
            "pods"
                if object.field("status.phase") == "Running"
                    && !self.read.contains_key(object.uid()) =>
            {
                let sources = sources(object).into_iter().map(|source| (source, None));
                self.read.insert(object.uid().to_owned(), sources.collect());
            }
            "configmaps" | "secrets" => self.past.push(object.clone()),
            _ => return,
        }
        for (source, contents) in self
            .read
            .values_mut()
            .flatten()
            .filter(|(_, contents)| contents.is_none())
        {
            *contents = objects.get(source.id, &source.object).cloned();
        }
    }

    /// The objects that have changed under a running pod.
    ///
    /// A fault can start a pod just while an object is on its way from one state back to the same. No
    /// checksum shows that, so it does not count in a run that `has_faults`.
    pub(super) fn outdated(
        &self,
        pod: &Document,
        objects: &Objects,
        has_faults: bool,
    ) -> Vec<Document> {
        let sources = self
            .read
            .get(pod.uid())
            .filter(|_| pod.field("status.phase") == "Running");
        let changed = sources
            .into_iter()
            .flatten()
            .filter_map(|(source, started)| {
                let (object, started) =
                    (objects.get(source.id, &source.object)?, started.as_ref()?);
                let now = source.read(object);
                let was_so_before = |old: &Document| {
                    old.uid() == object.uid()
                        && old.revision() < started.revision()
                        && source.read(old) == now
                };
                let is_excused = has_faults && self.past.iter().any(was_so_before);
                (source.read(started) != now && !is_excused).then(|| object.clone())
            });
        changed.collect()
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn sources(pod: &Document) -> Vec<Source> {
    let (value, mut found) = (pod.shared_value(), Vec::new());
    let mut add = |id, reference: &Value| {
        let Some(name) = reference["name"]
            .as_str()
            .or(reference["secretName"].as_str())
        else {
            return;
        };
        let named = items(&reference["items"]).iter().chain([reference]);
        let mut keys: Vec<_> = named
            .filter_map(|item| item["key"].as_str())
            .map(Some)
            .collect();
        keys.extend(keys.is_empty().then_some(None));
        found.extend(keys.into_iter().map(|key| Source {
            id,
            object: pod.key().sibling(name),
            key: key.map(str::to_owned),
        }));
    };
    let spec = &value["spec"];
    for (id, field) in [("configmaps", "configMap"), ("secrets", "secret")] {
        for container in items(&spec["containers"])
            .iter()
            .chain(items(&spec["initContainers"]))
        {
            items(&container["env"])
                .iter()
                .for_each(|env| add(id, &env["valueFrom"][format!("{field}KeyRef")]));
            items(&container["envFrom"])
                .iter()
                .for_each(|from| add(id, &from[format!("{field}Ref")]));
        }
        for volume in items(&spec["volumes"]) {
            items(&volume["projected"]["sources"])
                .iter()
                .chain([volume])
                .for_each(|source| add(id, &source[field]));
        }
    }
    found
}
