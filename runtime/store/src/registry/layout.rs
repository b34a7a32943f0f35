//! Where things are in a store. Paths that start with `_` cannot clash with a kind's folder.

use trimtab_core::resource::{Key, Kind};

use crate::Path;

/// Holds [`FORMAT_VERSION`].
pub(super) const FORMAT: &str = "_format";
pub(super) const FORMAT_VERSION: u32 = 1;
/// Exists while an import is unfinished.
pub(super) const IMPORT: &str = "_import";
/// Each claim holds the path of its holder.
pub(super) const CLAIMS: &str = "claims/";
/// The records of snapshots.
pub(super) const SNAPSHOTS: &str = "snapshots.trimtab.dev/";

/// Guards share this many paths, so that they do not pile up.
const GUARD_PATHS: u64 = 4096;

pub(super) fn folder(kind: &Kind) -> &str {
    kind.spec().storage_folder.as_deref().unwrap_or(kind.id())
}

pub(super) fn object(folder: &str, key: &Key) -> Path {
    [folder, key.as_str()].join("/").into()
}

pub(super) fn claim(name: &str) -> Path {
    [CLAIMS, name].concat().into()
}

pub(super) fn guard(name: &str) -> Path {
    format!("_guards/{}", stable_hash(name) % GUARD_PATHS).into()
}

pub(super) fn record(kind: &Kind) -> Path {
    format!("_kinds/{kind}").into()
}

pub(super) fn epoch(lease: &Key) -> Path {
    format!("_epochs/{lease}").into()
}

pub(super) fn is_object(path: &str) -> bool {
    !path.starts_with('_') && !path.starts_with(CLAIMS)
}

pub(super) fn secret(name: &str) -> Path {
    format!("_secrets/{name}").into()
}

/// The key of the object at a path, if the path is that of one of the kind's objects.
///
/// A companion's folder has any start, and ends with the kind's own.
pub(super) fn key_in(kind: &Kind, path: &str) -> Option<Key> {
    let (rest, name) = path.rsplit_once('/')?;
    let (parent, namespace) = if kind.is_namespaced() {
        rest.rsplit_once('/')?
    } else {
        (rest, "")
    };
    let start = parent.strip_suffix(folder(kind))?;
    let is_companion = kind.spec().read_only
        && start.ends_with('/')
        && ![CLAIMS, SNAPSHOTS]
            .iter()
            .any(|other| start.starts_with(other));
    (start.is_empty() || is_companion).then(|| Key::new(namespace, name))
}

/// FNV-1a, which is the same in every build.
pub(super) fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
