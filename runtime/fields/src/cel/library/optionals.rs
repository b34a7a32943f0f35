//! Functions of optional values. `or` and `orValue` are the evaluator's, as they may leave their
//! argument alone.

use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::Val;

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    match (name, arguments) {
        ("optional.none", []) => Ok(Val::Optional(None)),
        ("optional.of", [value]) => Val::optional(Some(value.clone())),
        ("optional.ofNonZeroValue", [value]) => {
            Val::optional((!is_zero(value)).then(|| value.clone()))
        }
        ("hasValue", [Val::Optional(value)]) => Ok(Val::Bool(value.is_some())),
        ("value", [Val::Optional(Some(value))]) => Ok(value.content.clone()),
        ("value", [Val::Optional(None)]) => Err(failed("optional.none() dereference")),
        ("optional.unwrap" | "unwrapOpt", [Val::List(list)]) => {
            let values = list
                .items(meter)?
                .into_iter()
                .filter_map(|item| item.into_option().transpose());
            Val::list(values.collect::<EvalResult<_>>()?)
        }
        _ => Err(Error::NoOverload),
    }
}

fn is_zero(value: &Val<'_>) -> bool {
    matches!(value, Val::Null | Val::Bool(false) | Val::Duration(0))
        || value.size() == 0
        || value.whole() == Some(0)
}
