//! From `apiVersion` and `kind` to a kind, or to the likeliest mistake.

use serde_json::Value;
use trimtab_core::resource::Kind;

/// The field at fault, and why.
type Mistake = (&'static str, String);

/// Each `apiVersion` and `kind` under which a kind is read.
fn spellings(kind: &Kind) -> impl Iterator<Item = (&str, &str)> {
    let others = kind.spec().versions.iter();
    let others = others.flat_map(|version| {
        version
            .kind_names
            .iter()
            .map(|name| (&*version.api_version, &**name))
    });
    [(kind.api_version(), kind.name())]
        .into_iter()
        .chain(others)
}

pub(super) fn kind_of(object: &Value, kinds: &[Kind]) -> Result<Kind, Mistake> {
    let (name, api_version) = (required(object, "kind")?, required(object, "apiVersion")?);
    if let Some(kind) = kinds
        .iter()
        .find(|kind| spellings(kind).any(|known| known == (api_version, name)))
    {
        return Ok(kind.variant(api_version).unwrap_or(kind).clone());
    }
    let known = || kinds.iter().flat_map(spellings);
    let versions: Vec<&str> = known()
        .filter(|known| known.1 == name)
        .map(|known| known.0)
        .collect();
    if !versions.is_empty() {
        return Err((
            "apiVersion",
            format!(
                "{name} has no version {api_version:?}; it has {}",
                versions.join(", ")
            ),
        ));
    }
    let lower = name.chars().take(100).collect::<String>().to_lowercase();
    let nearest = known()
        .map(|(_, known)| {
            (
                strsim::damerau_levenshtein(&known.to_lowercase(), &lower),
                known,
            )
        })
        .min();
    let advice = match nearest {
        Some((0, known)) => format!("case matters, so write {known:?}"),
        Some((1..=2, known)) => format!("did you mean {known:?}?"),
        _ => format!(
            "the kinds here are {}",
            kinds.iter().map(Kind::name).collect::<Vec<_>>().join(", ")
        ),
    };
    Err(("kind", format!("unknown kind {name:?}; {advice}")))
}

fn required<'a>(object: &'a Value, field: &'static str) -> Result<&'a str, Mistake> {
    let mut keys = object
        .as_object()
        .into_iter()
        .flat_map(|object| object.keys());
    match (
        object.get(field),
        keys.find(|key| key.eq_ignore_ascii_case(field)),
    ) {
        (Some(Value::String(text)), _) => Ok(text),
        (Some(other), _) => Err((field, format!("{field} must be text, not {other}"))),
        (None, Some(key)) => Err((
            field,
            format!("{field} is missing; case matters, so rename {key:?}"),
        )),
        (None, None) => Err((field, format!("{field} is missing"))),
    }
}

/// Whether an object is of a group that this program lacks, so that only the backend can know its
/// kind.
pub(crate) fn may_be_defined_elsewhere(object: &Value, kinds: &[Kind]) -> bool {
    let group = object
        .get("apiVersion")
        .and_then(Value::as_str)
        .and_then(|text| Some(text.split_once('/')?.0));
    group.is_some_and(|group| group.contains('.') && kinds.iter().all(|kind| kind.group() != group))
}
