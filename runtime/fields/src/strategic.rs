//! Strategic merge patches: merge patches whose lists merge by key, with directives that start with
//! `$`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::node::{ANY, Node, Strategy};
use super::normalize::describe;

const PATCH: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";
const SET_ORDER: &str = "$setElementOrder/";
/// Each merge into an item goes through the whole of the lists that it names there.
const MAX_MERGES_OF_AN_ITEM: usize = 16;

type Fields = Map<String, Value>;
type Result<T> = std::result::Result<T, String>;

pub(super) fn merge_object(node: &Node, mut live: Fields, patch: &Fields) -> Result<Fields> {
    match patch.get(PATCH) {
        None => {}
        Some(directive) if directive == "delete" => return Ok(Fields::new()),
        Some(directive) if directive == "replace" => live.clear(),
        Some(other) => {
            return Err(format!(
                "{PATCH} must be \"replace\" or \"delete\", not {}",
                describe(other)
            ));
        }
    }
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        retain_keys(&mut live, retained, patch)?;
    }
    for (key, value) in patch.iter().filter(|(key, _)| !is_directive(key)) {
        let before = live.remove(key);
        let merged = match value {
            Value::Null => None,
            Value::Object(fields) => merge_field(node, key, before, fields)?,
            Value::Array(items) => {
                let order = patch.get(&format!("{SET_ORDER}{key}"));
                Some(
                    merge_list(node.child(key), before, items, order)
                        .map_err(|why| format!("{key:?}: {why}"))?,
                )
            }
            scalar => Some(scalar.clone()),
        };
        live.extend(merged.map(|value| (key.clone(), value)));
    }
    for (directive, argument) in patch {
        list_directive(node, &mut live, patch, directive, argument)?;
    }
    Ok(live)
}

fn is_directive(key: &str) -> bool {
    key == PATCH || key == RETAIN_KEYS || key.starts_with(DELETE_FROM) || key.starts_with(SET_ORDER)
}

fn retain_keys(live: &mut Fields, retained: &Value, patch: &Fields) -> Result<()> {
    let retained: BTreeSet<_> = as_list(RETAIN_KEYS, retained)?
        .iter()
        .filter_map(Value::as_str)
        .collect();
    let is_stray = |key: &str, value: &Value| {
        !is_directive(key) && !value.is_null() && !retained.contains(key)
    };
    if let Some((key, _)) = patch.iter().find(|(key, value)| is_stray(key, value)) {
        return Err(format!("{key:?} is set, so {RETAIN_KEYS} must list it"));
    }
    live.retain(|key, _| retained.contains(key.as_str()));
    Ok(())
}

fn merge_field(
    node: &Node,
    key: &str,
    before: Option<Value>,
    patch: &Fields,
) -> Result<Option<Value>> {
    let before = match before {
        Some(Value::Object(fields)) if !node.field(key).is_some_and(|field| field.replaced) => {
            fields
        }
        None if patch
            .get(PATCH)
            .is_some_and(|directive| directive == "delete") =>
        {
            return Ok(None);
        }
        _ => Fields::new(),
    };
    Ok(Some(Value::Object(merge_object(
        node.child(key),
        before,
        patch,
    )?)))
}

/// The directives that act on a list whether or not the patch has items for it.
fn list_directive(
    node: &Node,
    live: &mut Fields,
    patch: &Fields,
    directive: &str,
    argument: &Value,
) -> Result<()> {
    if let Some(key) = directive.strip_prefix(DELETE_FROM) {
        let deleted: BTreeSet<_> = as_list(directive, argument)?
            .iter()
            .map(Value::to_string)
            .collect();
        if let Some(Value::Array(items)) = live.get_mut(key) {
            items.retain(|item| !deleted.contains(&item.to_string()));
        }
    } else if let Some(key) = directive
        .strip_prefix(SET_ORDER)
        .filter(|key| !patch.contains_key(*key))
        && let Some(Value::Array(items)) = live.get_mut(key)
    {
        let by = MergeKey::of(node.child(key));
        let (wanted, before) = (
            by.positions(as_list(directive, argument)?),
            by.positions(&*items),
        );
        *items = by.arrange(std::mem::take(items), &wanted, &before);
    }
    Ok(())
}

fn as_list<'a>(directive: &str, argument: &'a Value) -> Result<&'a Vec<Value>> {
    argument
        .as_array()
        .ok_or_else(|| format!("{directive:?} must be a list"))
}

fn merge_list(
    node: &Node,
    before: Option<Value>,
    patch: &[Value],
    order: Option<&Value>,
) -> Result<Value> {
    let by = MergeKey::of(node);
    let (directives, patch): (Vec<_>, Vec<_>) =
        patch.iter().partition(|item| item.get(PATCH).is_some());
    let mut items = match (before, node.list().map(|list| &list.strategy)) {
        (Some(Value::Array(items)), Some(Strategy::Union | Strategy::MergeBy(_))) => items,
        _ => return Ok(patch.into_iter().map(without_directives).collect()),
    };
    let mut deleted = BTreeSet::new();
    for item in directives {
        match item[PATCH].as_str() {
            Some("delete") => deleted.insert(by.required(item)?),
            Some("replace") => return Ok(patch.into_iter().map(without_directives).collect()),
            _ => {
                return Err(format!(
                    "{PATCH} in a list must be \"replace\" or \"delete\""
                ));
            }
        };
    }
    items.retain(|item| !deleted.contains(&by.identify(item)));
    if by.0.is_none() {
        let mut seen = BTreeSet::new();
        items.retain(|item| seen.insert(by.identify(item)));
    }
    let before = by.positions(&items);
    let wanted = match order {
        Some(order) => by.checked_order(as_list(SET_ORDER, order)?, &patch)?,
        None => by.positions(patch.iter().copied()),
    };
    merge_items(
        node.list().map_or(&ANY, |list| &list.item),
        by,
        &mut items,
        &patch,
    )?;
    Ok(Value::Array(by.arrange(items, &wanted, &before)))
}

fn merge_items(
    node: &Node,
    by: MergeKey<'_>,
    items: &mut Vec<Value>,
    patch: &[&Value],
) -> Result<()> {
    let mut positions = by.positions(&*items);
    let mut merges = BTreeMap::<usize, usize>::new();
    for change in patch {
        let position = *positions.entry(by.required(change)?).or_insert(items.len());
        if holds_list(change)
            && *merges
                .entry(position)
                .and_modify(|count| *count += 1)
                .or_insert(1)
                > MAX_MERGES_OF_AN_ITEM
        {
            return Err(format!(
                "more than {MAX_MERGES_OF_AN_ITEM} items have the same key and hold lists: join them"
            ));
        }
        match (items.get_mut(position), change) {
            (Some(Value::Object(item)), Value::Object(change)) => {
                *item = merge_object(node, std::mem::take(item), change)?
            }
            (Some(_), _) => {}
            (None, _) => items.push(without_directives(change)),
        }
    }
    Ok(())
}

fn holds_list(value: &Value) -> bool {
    value.is_array()
        || value
            .as_object()
            .is_some_and(|fields| fields.values().any(holds_list))
}

/// What a part of a patch leaves where nothing was before.
fn without_directives(patch: &Value) -> Value {
    let stays = |value: &Value| value.get(PATCH).is_none();
    match patch {
        Value::Object(fields) => (fields
            .iter()
            .filter(|(key, value)| !is_directive(key) && stays(value)))
        .map(|(key, value)| (key.clone(), without_directives(value)))
        .collect(),
        Value::Array(items) => items
            .iter()
            .filter(|item| stays(item))
            .map(without_directives)
            .collect(),
        scalar => scalar.clone(),
    }
}

/// The field that tells a list's items apart; without one, their values do.
#[derive(Clone, Copy)]
struct MergeKey<'a>(Option<&'a str>);

type Positions = BTreeMap<String, usize>;

impl<'a> MergeKey<'a> {
    fn of(node: &'a Node) -> Self {
        match node.list().map(|list| &list.strategy) {
            Some(Strategy::MergeBy(key)) => Self(Some(key)),
            _ => Self(None),
        }
    }

    fn identify(self, item: &Value) -> String {
        self.0.map_or(item, |key| &item[key]).to_string()
    }

    fn required(self, item: &Value) -> Result<String> {
        match self.0 {
            Some(key) if item.get(key).is_none() => Err(format!(
                "an item lacks {key:?}, by which the list is merged"
            )),
            _ => Ok(self.identify(item)),
        }
    }

    /// Where each identity first stands.
    fn positions<'v>(self, items: impl IntoIterator<Item = &'v Value>) -> Positions {
        let mut positions = Positions::new();
        for (position, item) in items.into_iter().enumerate() {
            positions.entry(self.identify(item)).or_insert(position);
        }
        positions
    }

    fn checked_order(self, order: &[Value], patch: &[&Value]) -> Result<Positions> {
        let mut listed = order.iter().map(|item| self.identify(item));
        if order.is_empty()
            || patch
                .iter()
                .map(|item| self.identify(item))
                .all(|item| listed.any(|next| next == item))
        {
            return Ok(self.positions(order));
        }
        Err(format!(
            "{SET_ORDER} must list the patch's items, in their order"
        ))
    }

    /// Puts the items that `wanted` names in its order. Each other item stays before those that it
    /// stood before.
    fn arrange(self, items: Vec<Value>, wanted: &Positions, before: &Positions) -> Vec<Value> {
        let identified = items.into_iter().map(|item| (self.identify(&item), item));
        let (mut named, mut others): (Vec<_>, Vec<_>) =
            identified.partition(|(id, _)| wanted.contains_key(id));
        named.sort_by_key(|(id, _)| wanted.get(id));
        others.sort_by_key(|(id, _)| before.get(id));
        let mut others = others.into_iter().peekable();
        let mut arranged = Vec::new();
        for (id, item) in named {
            while let Some((_, other)) =
                others.next_if(|(other, _)| before.get(other) < before.get(&id))
            {
                arranged.push(other);
            }
            arranged.push(item);
        }
        arranged.extend(others.map(|(_, item)| item));
        arranged
    }
}
