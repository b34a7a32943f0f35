//! Lists. A later page is the present state with the changes since the first page undone.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use trimtab_core::backend::{
    ApiError, ApiReason, ApiResult, Document, Filter, ListOptions, Page, Revision,
};
use trimtab_core::resource::{Key, Kind};

use super::mirror::{Mirror, Table};

/// How far a list has come.
struct Cursor {
    revision: Revision,
    after: Option<Key>,
}

impl Cursor {
    fn token(revision: Revision, last: &Key) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(format!("{revision}/{last}"))
    }

    fn parse(token: &str) -> ApiResult<Self> {
        let parse = || {
            let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
            let (revision, key) = text.split_once('/')?;
            Some(Self {
                revision: revision.parse().ok()?,
                after: Some(key.into()),
            })
        };
        parse().ok_or_else(|| {
            ApiError::new(
                ApiReason::BadRequest,
                "the continue token is not valid; list again",
            )
        })
    }
}

pub(super) fn page(
    mirror: &Mirror,
    kind: &Kind,
    options: &ListOptions,
    as_of: Option<Revision>,
) -> ApiResult<Page> {
    let resumed = options
        .resume
        .as_deref()
        .filter(|token| !token.is_empty())
        .map(Cursor::parse)
        .transpose()?;
    let mut cursor = resumed.unwrap_or_else(|| Cursor {
        revision: as_of.unwrap_or_else(|| mirror.read().revision),
        after: None,
    });
    let limit = options
        .limit
        .filter(|limit| *limit > 0)
        .unwrap_or(usize::MAX);
    let (mut items, mut wanted) = (Vec::new(), limit.saturating_add(1));
    // The filter runs outside the lock, since it may have to parse.
    while items.len() <= limit {
        let candidates = {
            let contents = mirror.read();
            let known = cursor.revision <= contents.revision;
            let candidates = candidates(contents.table(kind)?, &options.filter, &cursor, wanted);
            candidates.filter(|_| known).ok_or_else(expired)?
        };
        let is_last = candidates.len() < wanted;
        cursor.after = candidates.last().map(|last| last.key().clone());
        items.extend(
            candidates
                .into_iter()
                .filter(|document| options.filter.matches(document)),
        );
        if is_last {
            break;
        }
        wanted = wanted.saturating_mul(4);
    }
    let has_more = items.len() > limit;
    items.truncate(limit);
    let resume = items
        .last()
        .filter(|_| has_more)
        .map(|last| Cursor::token(cursor.revision, last.key()));
    Ok(Page {
        items,
        revision: cursor.revision,
        resume,
    })
}

fn expired() -> ApiError {
    ApiError::new(
        ApiReason::Expired,
        "the continue token or resource version is too old to give a consistent list; list again without it",
    )
}

/// The next `wanted` objects as they were at the cursor's revision, or `None` if the history is too
/// short.
fn candidates(
    table: &Table,
    filter: &Filter,
    cursor: &Cursor,
    wanted: usize,
) -> Option<Vec<Document>> {
    let only = only_key(&table.served.kind, filter);
    let in_range = |key: &Key| {
        Some(key) > cursor.after.as_ref()
            && filter
                .namespace
                .as_deref()
                .is_none_or(|namespace| namespace == key.namespace())
            && only.as_ref().is_none_or(|only| only == key)
    };
    // Newest first, so that each key ends with its oldest state.
    let mut earlier = BTreeMap::new();
    for event in table
        .history
        .after(cursor.revision)?
        .rev()
        .filter(|event| in_range(&event.key))
    {
        earlier.insert(&event.key, event.before.as_ref());
    }
    let unchanged = |(key, _): &(&Key, &Document)| !earlier.contains_key(key);
    let mut found: Vec<_> = match &only {
        Some(key) => table
            .objects
            .get_key_value(key)
            .filter(|it| in_range(it.0) && unchanged(it))
            .into_iter()
            .collect(),
        None => table
            .range(filter.namespace.as_deref(), cursor.after.as_ref())
            .filter(unchanged)
            .take(wanted)
            .collect(),
    };
    if !earlier.is_empty() {
        found.extend(
            earlier
                .iter()
                .filter_map(|(key, contents)| Some((*key, (*contents)?)))
                .take(wanted),
        );
        found.sort_by_key(|(key, _)| *key);
    }
    Some(
        found
            .into_iter()
            .take(wanted)
            .map(|(_, document)| document.clone())
            .collect(),
    )
}

/// The one object that a filter can match, as when `kubectl wait` selects by name.
fn only_key(kind: &Kind, filter: &Filter) -> Option<Key> {
    let (_, name) = filter
        .fields
        .equalities()
        .find(|(path, _)| *path == "metadata.name")?;
    let namespace = if kind.is_namespaced() {
        filter.namespace.as_deref()?
    } else {
        ""
    };
    Some(Key::new(namespace, name))
}
