//! `matches`, `find` and `findAll`.

use super::strings::count_or_all;
use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::Val;

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    let (text, pattern, limit) = match (name, arguments) {
        ("matches" | "find", [Val::String(text), Val::String(pattern)]) => (text, pattern, 1),
        ("findAll", [Val::String(text), Val::String(pattern), limit @ ..]) => {
            (text, pattern, count_or_all(limit)?)
        }
        _ => return Err(Error::NoOverload),
    };
    meter.charge(
        (1 + text.chars().count())
            .div_ceil(10)
            .saturating_mul(pattern.chars().count().div_ceil(4)),
    )?;
    let program = meter
        .patterns
        .get(pattern, meter.syntax, &mut meter.steps)?
        .map_err(failed)?;
    if name == "matches" {
        return Ok(Val::Bool(program.is_match(text, &mut meter.steps)?));
    }
    let (mut matches, mut from, mut last_end) = (Vec::new(), 0, None);
    while matches.len() < limit && from <= text.len() {
        let Some(found) = program.find(text, from, &mut meter.steps)? else {
            break;
        };
        from = found.end
            + if found.is_empty() {
                text[found.end..].chars().next().map_or(1, char::len_utf8)
            } else {
                0
            };
        // As in Go, an empty match right after another does not count.
        if last_end.replace(found.end) != Some(found.end) {
            matches.push(&text[found]);
        }
    }
    match name {
        "find" => Val::string(matches.pop().unwrap_or_default(), meter),
        _ => Val::strings(matches.into_iter(), meter),
    }
}
