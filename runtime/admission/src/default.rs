//! Stage 2, default: sets what the server owns, and the defaults of the kind's hooks.

use serde_json::Value;
use trimtab_core::backend::ApiResult;
use trimtab_core::env;
use trimtab_core::resource::{Key, Time};

use crate::request::Request;
use crate::strategy::Strategy;
use crate::{UserInfo, metadata};

/// The metadata that a client cannot set.
const SYSTEM_FIELDS: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "selfLink",
];

/// `old` is `None` on create, where `exists` says whether a generated name is in use.
pub fn default(
    request: &Request,
    object: &mut Value,
    old: Option<&Value>,
    exists: impl Fn(&Key) -> bool,
) -> ApiResult<()> {
    let strategy = request.strategy;
    match old {
        None => {
            generate_name(object, exists);
            prepare_for_create(strategy, object)?;
        }
        Some(old) if request.subresource() == Some("status") => {
            let marks = marks_of_status_write(request);
            let sent: Vec<_> = marks
                .iter()
                .map(|field| object["metadata"].get(field).cloned())
                .collect();
            keep_all_but_status(object, old);
            marks
                .iter()
                .zip(sent)
                .for_each(|(field, value)| metadata::set(object, field, value));
        }
        Some(old) => prepare_for_update(strategy, object, old),
    }
    strategy
        .hooks()
        .for_each(|hooks| hooks.prepare(object, old));
    Ok(())
}

/// The same for an object that was `before` when it left this stage, and that admission has changed.
pub(crate) fn default_again(
    request: &Request,
    object: &mut Value,
    before: &Value,
    old: Option<&Value>,
) -> ApiResult<()> {
    metadata::set(
        object,
        "managedFields",
        before["metadata"].get("managedFields").cloned(),
    );
    if old.is_some() {
        return default(request, object, old, |_| false);
    }
    prepare_for_update(request.strategy, object, before);
    request
        .strategy
        .hooks()
        .for_each(|hooks| hooks.prepare(object, None));
    Ok(())
}

/// The metadata that a write to the status may change too, as most of Kubernetes' own kinds allow.
fn marks_of_status_write(request: &Request) -> &'static [&'static str] {
    let kind = &request.strategy.kind;
    // By its labels a node could put its pods behind any Service.
    let is_node = request
        .options
        .user
        .as_ref()
        .is_some_and(|user| user.is_in(UserInfo::NODES));
    match (kind.group(), kind.name()) {
        _ if !kind.spec().builtin || is_node => &[],
        ("apps", "Deployment") => &["annotations"],
        ("" | "apps" | "autoscaling" | "batch" | "policy", _) | (_, "Ingress") => {
            &["annotations", "labels"]
        }
        _ => &[],
    }
}

fn generate_name(object: &mut Value, exists: impl Fn(&Key) -> bool) {
    let prefix = metadata::text(object, "generateName");
    if metadata::text(object, "name").is_empty() && !prefix.is_empty() {
        let is_free = |name: &String| !exists(&Key::new(metadata::text(object, "namespace"), name));
        let name = std::iter::repeat_with(|| complete_name(prefix))
            .take(16)
            .find(is_free);
        let name = name.unwrap_or_else(|| complete_name(prefix));
        metadata::set(object, "name", Some(name.into()));
    }
}

/// Completes a `generateName` with five characters that spell no words, within the 63 of a DNS
/// label.
fn complete_name(prefix: &str) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let mut name = prefix[..prefix.floor_char_boundary(58)].to_owned();
    name.extend(
        (0..5).map(|_| char::from(ALPHABET[(env::random() % ALPHABET.len() as u64) as usize])),
    );
    name
}

fn prepare_for_create(strategy: &Strategy, object: &mut Value) -> ApiResult<()> {
    SYSTEM_FIELDS
        .into_iter()
        .for_each(|field| metadata::set(object, field, None));
    metadata::set(object, "uid", Some(env::new_uid().into()));
    metadata::set(
        object,
        "creationTimestamp",
        Some(Time::now().whole_seconds().to_string().into()),
    );
    if strategy.hooks().all(|hooks| hooks.counts_generations()) {
        metadata::set(object, "generation", Some(1.into()));
    }
    if strategy.kind.spec().has_status
        && !strategy.hooks().any(|hooks| hooks.keeps_status_on_create())
    {
        // A built-in kind's empty status is not absent: it has the fields that Kubernetes always
        // writes.
        let empty = strategy.empty_status()?;
        if object.get("status") != empty {
            metadata::set_field(object, "status", empty.cloned());
        }
    }
    Ok(())
}

fn prepare_for_update(strategy: &Strategy, object: &mut Value, old: &Value) {
    for field in SYSTEM_FIELDS {
        if object["metadata"].get(field) != old["metadata"].get(field) {
            metadata::set(object, field, old["metadata"].get(field).cloned());
        }
    }
    if strategy.kind.spec().has_status && object.get("status") != old.get("status") {
        metadata::set_field(object, "status", old.get("status").cloned());
    }
}

/// Undoes what a status write did outside the status. An apply has already recorded its ownership,
/// which stays.
fn keep_all_but_status(sent: &mut Value, old: &Value) {
    let managed = sent
        .get_mut("metadata")
        .and_then(|metadata| metadata.as_object_mut()?.remove("managedFields"));
    if let (Value::Object(sent), Value::Object(old)) = (&mut *sent, old) {
        sent.retain(|field, _| field == "status" || old.contains_key(field));
        for (field, value) in old.iter().filter(|(field, _)| *field != "status") {
            if sent.get(field) != Some(value) {
                sent.insert(field.clone(), value.clone());
            }
        }
    }
    if managed.is_some() {
        metadata::set(sent, "managedFields", managed);
    }
}
