//! Functions of lists, and of lists taken as sets.

use std::cmp::Ordering;

use crate::cel::compare::{contains, equal, order};
use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::operators::{calculate, is_in};
use crate::cel::syntax::Operator;
use crate::cel::value::{List, Val};

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    match (name, arguments) {
        ("contains", [within @ (Val::List(_) | Val::Map(_)), wanted]) => {
            is_in(wanted, within, meter).map(Val::Bool)
        }
        ("sets.contains", [Val::List(a), Val::List(b)]) => {
            any_of(b, a, false, meter).map(|lacks| Val::Bool(!lacks))
        }
        ("sets.intersects", [Val::List(a), Val::List(b)]) => {
            any_of(a, b, true, meter).map(Val::Bool)
        }
        ("sets.equivalent", [Val::List(a), Val::List(b)]) => Ok(Val::Bool(
            !(any_of(a, b, false, meter)? | any_of(b, a, false, meter)?),
        )),
        ("lists.range", [Val::Int(count)]) => {
            let count =
                usize::try_from(*count).map_err(|_| failed("a range has no negative size"))?;
            meter.charge(count)?;
            meter.allocate_items(count)?;
            Val::list((0..count).map(Val::count).collect())
        }
        (
            "isSorted" | "sum" | "min" | "max" | "math.least" | "math.greatest" | "indexOf"
            | "lastIndexOf",
            [Val::List(list), rest @ ..],
        ) => {
            let items = list.items(meter)?;
            meter.charge(
                items
                    .iter()
                    .map(|item| {
                        if item.bytes() > 0 {
                            item.bytes() / 10
                        } else {
                            1
                        }
                    })
                    .sum(),
            )?;
            search(name, &items, rest, meter)
        }
        ("min" | "max" | "math.least" | "math.greatest", _) => search(name, arguments, &[], meter),
        (_, [Val::List(list), rest @ ..]) => rearrange(name, list, rest, meter),
        _ => Err(Error::NoOverload),
    }
}

/// Whether some item is in the other list, or is not.
fn any_of(
    items: &List<'_>,
    other: &List<'_>,
    is_in_it: bool,
    meter: &mut Meter,
) -> EvalResult<bool> {
    meter.charge(items.len().saturating_mul(other.len()))?;
    for index in 0..items.len() {
        if contains(other, &items.get(index, meter)?, meter)? == is_in_it {
            return Ok(true);
        }
    }
    Ok(false)
}

fn search<'a>(
    name: &str,
    items: &[Val<'a>],
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    match (name, arguments) {
        ("isSorted", []) => {
            for pair in items.windows(2) {
                if order(&pair[0], &pair[1], meter)?.is_gt() {
                    return Ok(Val::Bool(false));
                }
            }
            Ok(Val::Bool(true))
        }
        ("sum", []) => {
            let Some((first, rest)) = items.split_first() else {
                return Ok(Val::Int(0));
            };
            rest.iter().try_fold(first.clone(), |sum, item| {
                calculate(Operator::Add, &sum, item)
            })
        }
        ("min" | "max" | "math.least" | "math.greatest", []) => {
            let better = if matches!(name, "min" | "math.least") {
                Ordering::Less
            } else {
                Ordering::Greater
            };
            let mut best = items
                .first()
                .ok_or_else(|| failed(format!("{name} is called on an empty list")))?;
            for item in &items[1..] {
                if order(item, best, meter)? == better {
                    best = item;
                }
            }
            Ok(best.clone())
        }
        ("indexOf" | "lastIndexOf", [wanted]) => {
            for step in 0..items.len() {
                let index = if name == "indexOf" {
                    step
                } else {
                    items.len() - 1 - step
                };
                if equal(&items[index], wanted, meter)? {
                    return Ok(Val::count(index));
                }
            }
            Ok(Val::Int(-1))
        }
        _ => Err(Error::NoOverload),
    }
}

fn rearrange<'a>(
    name: &str,
    list: &List<'a>,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    let mut items = Vec::new();
    match (name, arguments) {
        ("first" | "last", []) => {
            let index = list
                .len()
                .checked_sub(1)
                .map(|last| if name == "last" { last } else { 0 });
            return Val::optional(index.map(|index| list.get(index, meter)).transpose()?);
        }
        ("sort", []) => return sorted_by(list, &list.items(meter)?, meter),
        ("reverse", []) => items.extend(list.items(meter)?.into_iter().rev()),
        ("slice", [Val::Int(start), Val::Int(end)]) => {
            if *start < 0 || start > end || *end > list.len() as i64 {
                return Err(failed(format!(
                    "a list of {} has no slice from {start} to {end}",
                    list.len()
                )));
            }
            meter.allocate_items((end - start) as usize)?;
            items = (*start..*end)
                .map(|index| list.get(index as usize, meter))
                .collect::<EvalResult<_>>()?;
        }
        ("flatten", []) => flatten(list, 1, &mut items, meter)?,
        ("flatten", [Val::Int(depth @ 0..)]) => flatten(list, *depth, &mut items, meter)?,
        ("distinct", []) => {
            meter.charge(list.len().saturating_mul(2 * list.len()))?;
            'items: for item in list.items(meter)? {
                for seen in &items {
                    if equal(&item, seen, meter)? {
                        continue 'items;
                    }
                }
                items.push(item);
            }
        }
        _ => return Err(Error::NoOverload),
    }
    meter.charge(11 + items.len())?;
    Val::list(items)
}

fn flatten<'a>(
    list: &List<'a>,
    depth: i64,
    flat: &mut Vec<Val<'a>>,
    meter: &mut Meter,
) -> EvalResult<()> {
    for item in list.items(meter)? {
        match item {
            Val::List(inner) if depth > 0 => flatten(&inner, depth - 1, flat, meter)?,
            item => flat.push(item),
        }
    }
    Ok(())
}

/// There is a key for each item.
pub(in crate::cel) fn sorted_by<'a>(
    list: &List<'a>,
    keys: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    meter.charge(11 + keys.len())?;
    meter.allocate_items(2 * keys.len())?;
    let order = merge_sort(&(0..keys.len()).collect::<Vec<_>>(), keys, meter)?;
    Val::list(
        order
            .into_iter()
            .map(|index| list.get(index, meter))
            .collect::<EvalResult<_>>()?,
    )
}

/// The standard sort cannot stop at an error, and may panic if the order is not total.
fn merge_sort(indexes: &[usize], keys: &[Val<'_>], meter: &mut Meter) -> EvalResult<Vec<usize>> {
    if indexes.len() < 2 {
        return Ok(indexes.to_vec());
    }
    let (left, right) = indexes.split_at(indexes.len() / 2);
    let (left, right) = (
        merge_sort(left, keys, meter)?,
        merge_sort(right, keys, meter)?,
    );
    let (mut left, mut right, mut merged) = (
        left.into_iter().peekable(),
        right.into_iter().peekable(),
        Vec::new(),
    );
    while let (Some(a), Some(b)) = (left.peek(), right.peek()) {
        merged.extend(if order(&keys[*a], &keys[*b], meter)?.is_le() {
            left.next()
        } else {
            right.next()
        });
    }
    merged.extend(left.chain(right));
    Ok(merged)
}
