//! Lists of indexes, such as `1,3-5`.

use crate::rules::field::Field;

/// The first and the last index of each span, in rising order. A list that is wrong has none.
pub(super) fn check(list: Field, completions: i64) -> Vec<(i64, i64)> {
    parse(list.text(), completions).unwrap_or_else(|why| {
        list.invalid(why);
        Vec::new()
    })
}

fn parse(text: &str, completions: i64) -> Result<Vec<(i64, i64)>, &'static str> {
    let index = |text: &str| match text.parse::<u32>().map(i64::from) {
        Ok(index) if index < completions => Ok(index),
        Ok(_) => Err("each index must be less than completions"),
        Err(_) => Err("must be a list of indexes, such as 1,3-5"),
    };
    let mut spans: Vec<(i64, i64)> = Vec::new();
    for part in text.split(',').filter(|_| !text.is_empty()) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (index(first)?, index(last)?);
        if (part.contains('-') && first >= last)
            || spans.last().is_some_and(|before| before.1 >= first)
        {
            return Err("the indexes must rise");
        }
        spans.push((first, last));
    }
    Ok(spans)
}

pub(super) fn overlap(some: &[(i64, i64)], others: &[(i64, i64)]) -> bool {
    some.iter().any(|(first, last)| {
        let next = others.partition_point(|other| other.1 < *first);
        others.get(next).is_some_and(|other| other.0 <= *last)
    })
}
