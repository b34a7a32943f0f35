//! The operators that take two values.

use std::cmp::Ordering;

use super::compare::{contains, equal, identity, order, positions};
use super::meter::{Error, EvalResult, Meter, failed, overflow};
use super::schema::ListType;
use super::syntax::Operator;
use super::value::{List, Val};

pub(super) fn apply<'a>(
    operator: Operator,
    a: &Val<'a>,
    b: &Val<'a>,
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    let holds = match operator {
        Operator::Equal | Operator::NotEqual => {
            charge_comparison(a, b, meter)?;
            return Ok(Val::Bool(
                equal(a, b, meter)? == (operator == Operator::Equal),
            ));
        }
        Operator::Less => Ordering::is_lt,
        Operator::LessOrEqual => Ordering::is_le,
        Operator::Greater => Ordering::is_gt,
        Operator::GreaterOrEqual => Ordering::is_ge,
        Operator::In => return is_in(a, b, meter).map(Val::Bool),
        _ => return arithmetic(operator, a, b, meter),
    };
    charge_comparison(a, b, meter)?;
    Ok(Val::Bool(holds(order(a, b, meter)?)))
}

fn charge_comparison(a: &Val<'_>, b: &Val<'_>, meter: &mut Meter) -> EvalResult<()> {
    // Counting the characters of a long string would be more work than the comparison.
    let (short, long) = if a.bytes() <= b.bytes() {
        (a, b)
    } else {
        (b, a)
    };
    meter.charge_text(short.size().min(if long.bytes() > 0 {
        long.bytes()
    } else {
        long.size()
    }))
}

pub(super) fn is_in(wanted: &Val<'_>, within: &Val<'_>, meter: &mut Meter) -> EvalResult<bool> {
    match within {
        Val::List(list) => meter
            .charge(list.len())
            .and_then(|()| contains(list, wanted, meter)),
        Val::Map(map) => meter
            .charge(1)
            .and_then(|()| Ok(map.get_if_set(wanted, meter)?.is_some())),
        _ => Err(Error::NoOverload),
    }
}

pub(super) fn arithmetic<'a>(
    operator: Operator,
    a: &Val<'a>,
    b: &Val<'a>,
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    match (operator, a, b) {
        (Operator::Add, Val::String(_) | Val::Date(_), Val::String(_) | Val::Date(_)) => {
            let (a, b) = (a.date_as_string(), b.date_as_string());
            let (Val::String(left), Val::String(right)) = (&*a, &*b) else {
                return Err(Error::NoOverload);
            };
            meter.charge_text(a.size() + b.size())?;
            Val::string(&[&**left, &**right].concat(), meter)
        }
        (Operator::Add, Val::Bytes(a), Val::Bytes(b)) => {
            meter.charge_text(a.len() + b.len())?;
            meter.allocate_bytes(a.len() + b.len())?;
            Ok(Val::Bytes([&**a, &**b].concat().into()))
        }
        (Operator::Add, Val::List(a), Val::List(b)) => {
            meter.charge(1).and_then(|()| concatenate(a, b, meter))
        }
        _ => meter.charge(1).and_then(|()| calculate(operator, a, b)),
    }
}

pub(super) fn calculate(operator: Operator, a: &Val<'_>, b: &Val<'_>) -> EvalResult<Val<'static>> {
    let signed =
        |a: i128, b: i128| i64::try_from(integers(operator, a, b)?).map_err(|_| overflow());
    match (operator, a, b) {
        (Operator::Remainder, Val::Int(i64::MIN), Val::Int(-1)) => Err(overflow()),
        (_, Val::Int(a), Val::Int(b)) => signed((*a).into(), (*b).into()).map(Val::Int),
        (_, Val::Uint(a), Val::Uint(b)) => {
            u64::try_from(integers(operator, (*a).into(), (*b).into())?)
                .map(Val::Uint)
                .map_err(|_| overflow())
        }
        (Operator::Add | Operator::Subtract, Val::Duration(a), Val::Duration(b)) => {
            signed((*a).into(), (*b).into()).map(Val::Duration)
        }
        (Operator::Add | Operator::Subtract, time, Val::Duration(nanos))
        | (Operator::Add, Val::Duration(nanos), time) => {
            let shift = integers(operator, 0, (*nanos).into())?;
            time.timestamp()
                .ok_or(Error::NoOverload)?
                .plus(shift)
                .map(Val::Timestamp)
                .ok_or_else(overflow)
        }
        (Operator::Subtract, Val::Timestamp(_) | Val::Date(_), _) => {
            let (a, b) = a.timestamp().zip(b.timestamp()).ok_or(Error::NoOverload)?;
            signed(a.nanos(), b.nanos()).map(Val::Duration)
        }
        (Operator::Remainder, Val::Double(_), Val::Double(_)) => Err(Error::NoOverload),
        // Kubernetes does not mix the two, but stored rules may take a whole `number` for an
        // integer.
        (_, Val::Double(_), Val::Double(_) | Val::Int(_)) | (_, Val::Int(_), Val::Double(_)) => {
            let (a, b) = a.double().zip(b.double()).ok_or(Error::NoOverload)?;
            Ok(Val::Double(match operator {
                Operator::Add => a + b,
                Operator::Subtract => a - b,
                Operator::Multiply => a * b,
                Operator::Divide => a / b,
                _ => a % b,
            }))
        }
        _ => Err(Error::NoOverload),
    }
}

fn integers(operator: Operator, a: i128, b: i128) -> EvalResult<i128> {
    match operator {
        Operator::Add => Ok(a + b),
        Operator::Subtract => Ok(a - b),
        Operator::Multiply => a.checked_mul(b).ok_or_else(overflow),
        Operator::Divide => a.checked_div(b).ok_or_else(|| failed("division by zero")),
        _ => a.checked_rem(b).ok_or_else(|| failed("modulus by zero")),
    }
}

/// A set gains only new items, and a list of type `map` has its items replaced by those with the
/// same keys.
fn concatenate<'a>(a: &List<'a>, b: &List<'a>, meter: &mut Meter) -> EvalResult<Val<'a>> {
    let (mut items, mut positions) = (a.items(meter)?, positions(a, meter)?);
    for item in b.items(meter)? {
        let identity = identity(a.list_type(), &item, meter)?;
        match identity
            .map(|identity| *positions.entry(identity).or_insert(items.len()))
            .and_then(|at| items.get_mut(at))
        {
            Some(same) if matches!(a.list_type(), ListType::Map(_)) => *same = item,
            Some(_) => {}
            None => items.push(item),
        }
    }
    Val::list_of_type(items, a.list_type())
}
