//! cel-go's `math` extension. Kubernetes lacks it, but stored rules may use it.

use crate::cel::meter::{Error, EvalResult, Meter, overflow};
use crate::cel::value::Val;

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], _: &mut Meter) -> EvalResult<Val<'a>> {
    let name = name.strip_prefix("math.").ok_or(Error::NoOverload)?;
    Ok(match (name, arguments) {
        ("abs", [Val::Int(it)]) => Val::Int(it.checked_abs().ok_or_else(overflow)?),
        ("sign", [Val::Int(it)]) => Val::Int(it.signum()),
        ("sign", [Val::Uint(it)]) => Val::Uint((*it).min(1)),
        ("abs" | "ceil" | "floor" | "round" | "trunc", [whole @ (Val::Int(_) | Val::Uint(_))]) => {
            whole.clone()
        }
        ("bitNot", [Val::Int(it)]) => Val::Int(!it),
        ("bitNot", [Val::Uint(it)]) => Val::Uint(!it),
        (_, [number]) => of_double(name, number.double().ok_or(Error::NoOverload)?)?,
        (_, [Val::Int(a), Val::Int(b)]) => {
            Val::Int(bits(name, a.cast_unsigned(), b.cast_unsigned())?.cast_signed())
        }
        (_, [Val::Uint(a), Val::Uint(b)]) => Val::Uint(bits(name, *a, *b)?),
        (_, [Val::Uint(a), Val::Int(b)]) => Val::Uint(bits(name, *a, b.cast_unsigned())?),
        _ => return Err(Error::NoOverload),
    })
}

fn of_double(name: &str, number: f64) -> EvalResult<Val<'static>> {
    Ok(match name {
        "abs" => Val::Double(number.abs()),
        "ceil" => Val::Double(number.ceil()),
        "floor" => Val::Double(number.floor()),
        "round" => Val::Double(number.round()),
        "trunc" => Val::Double(number.trunc()),
        "sqrt" => Val::Double(number.sqrt()),
        "sign" => Val::Double(if number == 0.0 { 0.0 } else { number.signum() }),
        "isFinite" => Val::Bool(number.is_finite()),
        "isInf" => Val::Bool(number.is_infinite()),
        "isNaN" => Val::Bool(number.is_nan()),
        _ => return Err(Error::NoOverload),
    })
}

fn bits(name: &str, a: u64, b: u64) -> EvalResult<u64> {
    let shift = || u32::try_from(b).map_err(|_| overflow());
    Ok(match name {
        "bitAnd" => a & b,
        "bitOr" => a | b,
        "bitXor" => a ^ b,
        "bitShiftLeft" => a.unbounded_shl(shift()?),
        "bitShiftRight" => a.unbounded_shr(shift()?),
        _ => return Err(Error::NoOverload),
    })
}
