//! Semantic versions. A value keeps no build metadata, which counts in no comparison.

use std::cmp::Ordering;

use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::Val;

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    Ok(match (name, arguments) {
        ("semver" | "isSemver", [Val::String(text), normalize @ ..]) if normalize.len() < 2 => {
            meter.charge_text(text.len())?;
            meter.step(text.len() / 2)?;
            let text = if normalize.first().map_or(Ok(false), Val::as_bool)? {
                normalized(text)
            } else {
                text.to_string()
            };
            match without_build(&text) {
                version if name == "isSemver" => Val::Bool(version.is_some()),
                version => Val::Semver(
                    version
                        .ok_or_else(|| failed("the string is not a semantic version"))?
                        .into(),
                ),
            }
        }
        ("major", [Val::Semver(it)]) => Val::Int(numbers(it)[0] as i64),
        ("minor", [Val::Semver(it)]) => Val::Int(numbers(it)[1] as i64),
        ("patch", [Val::Semver(it)]) => Val::Int(numbers(it)[2] as i64),
        ("isLessThan", [Val::Semver(a), Val::Semver(b)]) => Val::Bool(compare(a, b).is_lt()),
        ("isGreaterThan", [Val::Semver(a), Val::Semver(b)]) => Val::Bool(compare(a, b).is_gt()),
        ("compareTo", [Val::Semver(a), Val::Semver(b)]) => Val::Int(compare(a, b) as i64),
        _ => return Err(Error::NoOverload),
    })
}

/// Drops a `v` and leading zeros, and adds the numbers that are missing at the end.
fn normalized(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let plain = |part: &str| {
        part.parse::<u64>()
            .map_or_else(|_| part.to_owned(), |number| number.to_string())
    };
    let mut parts: Vec<_> = core.splitn(3, '.').map(plain).collect();
    if rest.is_empty() {
        parts.resize(3, "0".to_owned());
    }
    parts.join(".") + rest
}

/// `None` if it is no version.
fn without_build(text: &str) -> Option<&str> {
    let (version, build) = text.split_once('+').unwrap_or((text, "0"));
    let (core, pre_release) = version.split_once('-').unwrap_or((version, "0"));
    let is_word = |it: &str| {
        !it.is_empty()
            && it
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let is_number = |it: &str| it.parse::<u64>().is_ok() && (it == "0" || !it.starts_with('0'));
    let is_label =
        |it: &str| is_number(it) || (is_word(it) && !it.bytes().all(|byte| byte.is_ascii_digit()));
    let has_core = core.split('.').count() == 3 && core.split('.').all(is_number);
    (has_core && pre_release.split('.').all(is_label) && build.split('.').all(is_word))
        .then_some(version)
}

fn numbers(version: &str) -> [u64; 3] {
    let mut parts = version.split(['.', '-']);
    [(); 3].map(|()| parts.next().and_then(|part| part.parse().ok()).unwrap_or(0))
}

fn compare(a: &str, b: &str) -> Ordering {
    // A number is `Ok`, and so comes before any word.
    fn label(text: &str) -> Result<u64, &str> {
        text.parse().map_err(|_| text)
    }
    numbers(a)
        .cmp(&numbers(b))
        .then_with(|| match (a.split_once('-'), b.split_once('-')) {
            (Some((_, a)), Some((_, b))) => a.split('.').map(label).cmp(b.split('.').map(label)),
            (a, b) => a.is_none().cmp(&b.is_none()),
        })
}
