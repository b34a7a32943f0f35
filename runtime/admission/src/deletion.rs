//! What a delete makes of an object, and when a deleted object is removed.

use serde_json::Value;
use trimtab_core::backend::{ApiResult, DeleteOptions, Propagation};
use trimtab_core::resource::Time;
use trimtab_core::resource::meta::{FOREGROUND, ORPHAN};

use crate::strategy::Strategy;
use crate::{metadata, preconditions};

const GRACE_FIELD: &str = "deletionGracePeriodSeconds";
/// A century, which keeps the deadline a time that can be written.
const GRACE_LIMIT: i64 = 100 * 365 * 24 * 3600;

/// The object, marked for deletion; or `None` if nothing keeps it.
pub fn mark(strategy: &Strategy, old: &Value, options: &DeleteOptions) -> ApiResult<Option<Value>> {
    let [uid, version] =
        [&options.uid, &options.resource_version].map(|text| text.as_deref().unwrap_or_default());
    preconditions::check(&strategy.kind, old, uid, version)?;
    let (grace, finalizers) = (
        grace_period(strategy, old, options.grace_period),
        finalizers(old, options.propagation),
    );
    if grace == 0
        && finalizers.is_empty()
        && !strategy.hooks().any(|hooks| hooks.holds_deletion(old))
    {
        return Ok(None);
    }
    let mut object = old.clone();
    let deadline = Time::from_unix_micros(
        deletion_began(old)
            .unix_micros()
            .saturating_add(grace * 1_000_000),
    );
    metadata::set(
        &mut object,
        "deletionTimestamp",
        Some(deadline.to_string().into()),
    );
    metadata::set(&mut object, GRACE_FIELD, Some(grace.into()));
    metadata::set(
        &mut object,
        "finalizers",
        (!finalizers.is_empty()).then(|| finalizers.into()),
    );
    if !metadata::is_deleting(old) {
        metadata::raise_generation(&mut object, old);
    }
    strategy
        .hooks()
        .for_each(|hooks| hooks.prepare(&mut object, Some(old)));
    Ok(Some(object))
}

/// Whether an object was deleted and nothing keeps it any more.
pub fn is_due(strategy: &Strategy, object: &Value) -> bool {
    metadata::is_deleting(object)
        && granted(object) == 0
        && metadata::finalizers(object).next().is_none()
        && !strategy.hooks().any(|hooks| hooks.holds_deletion(object))
}

fn granted(object: &Value) -> i64 {
    object["metadata"][GRACE_FIELD]
        .as_i64()
        .unwrap_or(0)
        .clamp(0, GRACE_LIMIT)
}

fn deletion_began(object: &Value) -> Time {
    match metadata::text(object, "deletionTimestamp").parse::<Time>() {
        Ok(deadline) => Time::from_unix_micros(
            deadline
                .unix_micros()
                .saturating_sub(granted(object) * 1_000_000),
        ),
        Err(_) => Time::now().whole_seconds(),
    }
}

/// A later delete can shorten the period, but not lengthen it.
fn grace_period(strategy: &Strategy, object: &Value, requested: Option<i64>) -> i64 {
    // Kubernetes reads a negative period as one second.
    let requested = requested.map(|seconds| if seconds < 0 { 1 } else { seconds });
    let offered = strategy
        .hooks()
        .map(|hooks| hooks.grace_period(object, requested))
        .max()
        .unwrap_or(0);
    let longest = if metadata::is_deleting(object) {
        granted(object)
    } else {
        GRACE_LIMIT
    };
    offered.clamp(0, longest)
}

/// The finalizers, with the one that tells the collector the policy. Without a policy an earlier
/// one stands.
fn finalizers(object: &Value, propagation: Option<Propagation>) -> Vec<&str> {
    let mut names: Vec<_> = metadata::finalizers(object).collect();
    let wanted = match propagation {
        None => return names,
        Some(Propagation::Foreground) => Some(FOREGROUND),
        Some(Propagation::Orphan) => Some(ORPHAN),
        Some(_) => None,
    };
    names.retain(|name| Some(*name) == wanted || ![FOREGROUND, ORPHAN].contains(name));
    names.extend(wanted.filter(|wanted| !names.contains(wanted)));
    names
}
