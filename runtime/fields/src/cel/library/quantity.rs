//! Quantities such as `500m`.

use std::rc::Rc;

use trimtab_core::resource::Quantity;

use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::Val;

const UNIT: i128 = 1_000_000_000;

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    let made = |quantity| Val::Quantity(Rc::new(quantity));
    let integer = |it: &Quantity| {
        i64::try_from(it.nanos() / UNIT)
            .ok()
            .filter(|_| it.nanos() % UNIT == 0)
    };
    Ok(match (name, arguments) {
        ("quantity" | "isQuantity", [value @ Val::String(text)]) => {
            meter.charge_text(value.size())?;
            match text.parse::<Quantity>() {
                parsed if name == "isQuantity" => Val::Bool(parsed.is_ok()),
                parsed => made(parsed.map_err(|_| failed("the string is not a quantity"))?),
            }
        }
        ("sign", [Val::Quantity(it)]) => Val::Int(it.nanos().signum() as i64),
        ("isInteger", [Val::Quantity(it)]) => Val::Bool(integer(it).is_some()),
        ("asInteger", [Val::Quantity(it)]) => {
            Val::Int(integer(it).ok_or_else(|| failed("the quantity is no integer"))?)
        }
        ("asApproximateFloat", [Val::Quantity(it)]) => Val::Double(it.nanos() as f64 / UNIT as f64),
        ("add", [Val::Quantity(a), Val::Quantity(b)]) => made(**a + **b),
        ("add", [Val::Quantity(a), Val::Int(b)]) => made(**a + Quantity::from(*b)),
        ("sub", [Val::Quantity(a), Val::Quantity(b)]) => made(**a - **b),
        ("sub", [Val::Quantity(a), Val::Int(b)]) => made(**a - Quantity::from(*b)),
        ("isLessThan", [Val::Quantity(a), Val::Quantity(b)]) => Val::Bool(a < b),
        ("isGreaterThan", [Val::Quantity(a), Val::Quantity(b)]) => Val::Bool(a > b),
        ("compareTo", [Val::Quantity(a), Val::Quantity(b)]) => Val::Int(a.cmp(b) as i64),
        _ => return Err(Error::NoOverload),
    })
}
