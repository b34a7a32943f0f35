//! The functions of CEL and of Kubernetes' libraries. A method's receiver is its first argument.

pub(super) mod authz;
mod conversions;
mod format;
mod lists;
mod math;
mod named_formats;
mod network;
mod optionals;
mod quantity;
mod regex;
mod semver;
mod strings;
mod time;
mod url;

pub(super) use self::lists::sorted_by;
pub(crate) use self::url::is_url;
use super::meter::{Error, EvalResult, Meter, failed};
use super::value::Val;
use crate::budget::shortened;

/// Gives `NoOverload` for what is not its own.
type Library = for<'a> fn(&str, &[Val<'a>], &mut Meter) -> EvalResult<Val<'a>>;

const LIBRARIES: [Library; 13] = [
    strings::call,
    lists::call,
    regex::call,
    conversions::call,
    optionals::call,
    time::call,
    quantity::call,
    network::call,
    url::call,
    semver::call,
    named_formats::call,
    format::call,
    math::call,
];

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    meter.step(2 + arguments.iter().map(Val::bytes).sum::<usize>() / 32)?;
    let cost_before = meter.cost.0;
    let mut results = LIBRARIES
        .iter()
        .map(|library| library(name, arguments, meter));
    match results.find(|result| !matches!(result, Err(Error::NoOverload))) {
        // A call that has no price of its own costs one.
        Some(result) => meter
            .charge(usize::from(meter.cost.0 == cost_before))
            .and(result),
        None if arguments
            .iter()
            .any(|argument| matches!(argument, Val::Date(_))) =>
        {
            call(
                name,
                &arguments
                    .iter()
                    .map(|it| it.date_as_string().into_owned())
                    .collect::<Vec<_>>(),
                meter,
            )
        }
        None => {
            let types: Vec<_> = arguments.iter().take(8).map(Val::type_name).collect();
            Err(failed(format!(
                "no such overload: {}({})",
                shortened(name, 64),
                types.join(", ")
            )))
        }
    }
}
