//! Quantities such as `500m`.

use std::rc::Rc;

use trimtab_core::resource::Quantity;

use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::Val;

const UNIT: i128 = 1_000_000_000;
const MALFORMED: &str =
    "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'";

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    let integer =
        |it: &Quantity, is_whole: bool| i64::try_from(it.nanos() / UNIT).ok().filter(|_| is_whole);
    Ok(match (name, arguments) {
        ("quantity" | "isQuantity", [value @ Val::String(text)]) => {
            meter.charge_text(value.size())?;
            match text.parse::<Quantity>() {
                parsed if name == "isQuantity" => Val::Bool(parsed.is_ok()),
                parsed => Val::Quantity(
                    Rc::new(parsed.map_err(|_| failed(MALFORMED))?),
                    is_written_whole(text),
                ),
            }
        }
        ("sign", [Val::Quantity(it, _)]) => Val::Int(it.nanos().signum() as i64),
        ("isInteger", [Val::Quantity(it, is_whole)]) => Val::Bool(integer(it, *is_whole).is_some()),
        ("asInteger", [Val::Quantity(it, is_whole)]) => Val::Int(
            integer(it, *is_whole).ok_or_else(|| failed("cannot convert value to integer"))?,
        ),
        ("asApproximateFloat", [Val::Quantity(it, _)]) => {
            Val::Double(it.nanos() as f64 / UNIT as f64)
        }
        ("add" | "sub", [Val::Quantity(a, is_whole), other]) => {
            let (b, is_other_whole) = match other {
                Val::Quantity(b, is_whole) => (**b, *is_whole),
                Val::Int(b) => (Quantity::from(*b), true),
                _ => return Err(Error::NoOverload),
            };
            let is_whole = if b.is_zero() {
                *is_whole
            } else {
                is_other_whole && (*is_whole || a.is_zero())
            };
            Val::Quantity(
                Rc::new(if name == "add" { **a + b } else { **a - b }),
                is_whole,
            )
        }
        ("isLessThan", [Val::Quantity(a, _), Val::Quantity(b, _)]) => Val::Bool(a < b),
        ("isGreaterThan", [Val::Quantity(a, _), Val::Quantity(b, _)]) => Val::Bool(a > b),
        ("compareTo", [Val::Quantity(a, _), Val::Quantity(b, _)]) => Val::Int(a.cmp(b) as i64),
        _ => return Err(Error::NoOverload),
    })
}

/// Whether Kubernetes keeps it as an integer. It goes by the digits, so `1.0` and `1000m` are none,
/// nor is what might not fit, such as `1Pi`.
fn is_written_whole(text: &str) -> bool {
    let text = text.trim_start_matches(['+', '-']);
    let (number, suffix) = text.split_at(
        text.find(|it: char| it.is_ascii_alphabetic())
            .unwrap_or(text.len()),
    );
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = whole.trim_start_matches('0').len().max(1) + fraction.len();
    if let Some(power) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
        .iter()
        .position(|it| *it == suffix)
    {
        return fraction.is_empty() && digits + 3 * (power + 1) <= 14;
    }
    let exponent = match ["", "k", "M", "G", "T", "P", "E"]
        .iter()
        .position(|it| *it == suffix)
    {
        Some(power) => Some(3 * power),
        None => suffix
            .strip_prefix(['e', 'E'])
            .and_then(|it| usize::try_from(it.parse::<i32>().ok()?).ok()),
    };
    digits <= 18 && exponent.is_some_and(|exponent| exponent >= fraction.len())
}
