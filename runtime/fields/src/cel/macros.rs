//! What looks like a call but is not a plain one: `has`, comprehensions, and functions with a dot
//! in their names.

use super::syntax::{Comprehension, Expr, Kind, Macro};

const NAMESPACES: [(&str, &str); 9] = [
    ("base64", "decode encode"),
    (
        "format",
        "byte date datetime dns1035Label dns1035LabelPrefix dns1123Label dns1123LabelPrefix dns1123Subdomain \
         dns1123SubdomainPrefix labelValue named qualifiedName uri uuid",
    ),
    ("ip", "isCanonical"),
    ("jsonpatch", "escapeKey"),
    ("lists", "range"),
    (
        "math",
        "abs bitAnd bitNot bitOr bitShiftLeft bitShiftRight bitXor ceil floor greatest isFinite isInf isNaN least \
         round sign sqrt trunc",
    ),
    ("optional", "none of ofNonZeroValue unwrap"),
    ("sets", "contains equivalent intersects"),
    ("strings", "quote"),
];

pub(super) fn function(name: &str, mut arguments: Vec<Expr>) -> Result<Kind, &'static str> {
    if name != "has" || arguments.len() != 1 {
        return Ok(Kind::Call {
            name: name.to_owned(),
            arguments,
            is_method: false,
        });
    }
    match *arguments.remove(0).kind {
        Kind::Select { operand, field, .. } => Ok(Kind::Has { operand, field }),
        _ => Err("has() takes a field, as in has(self.name)"),
    }
}

pub(super) fn method(
    receiver: Expr,
    name: &str,
    mut arguments: Vec<Expr>,
) -> Result<Kind, &'static str> {
    let has_it = |(space, names): &(&str, &str)| {
        receiver.name() == Some(*space) && names.split(' ').any(|it| it == name)
    };
    if let Some((space, _)) = NAMESPACES.into_iter().find(has_it) {
        return function(&format!("{space}.{name}"), arguments);
    }
    let (form, variables) = match (name, arguments.len()) {
        ("all", count @ (2 | 3)) => (Macro::All, count - 1),
        ("exists", count @ (2 | 3)) => (Macro::Exists, count - 1),
        ("exists_one" | "existsOne", count @ (2 | 3)) => (Macro::ExistsOne, count - 1),
        ("filter", 2) => (Macro::Filter, 1),
        ("map", 2 | 3) => (Macro::Map, 1),
        ("transformList", 3 | 4) => (Macro::Map, 2),
        ("transformMap", 3 | 4) => (Macro::TransformMap, 2),
        ("transformMapEntry", 3 | 4) => (Macro::TransformMapEntry, 2),
        ("sortBy", 2) => (Macro::SortBy, 1),
        ("optMap", 2) => (Macro::OptMap, 1),
        ("optFlatMap", 2) => (Macro::OptFlatMap, 1),
        _ => {
            arguments.insert(0, receiver);
            return Ok(Kind::Call {
                name: name.to_owned(),
                arguments,
                is_method: true,
            });
        }
    };
    let variables = arguments
        .drain(..variables)
        .map(|it| it.name().map(str::to_owned))
        .collect::<Option<_>>();
    let (variables, body) = variables
        .zip(arguments.pop())
        .ok_or("a macro takes a variable's name first")?;
    Ok(Kind::Comprehension(Comprehension {
        form,
        range: receiver,
        variables,
        filter: arguments.pop(),
        body,
    }))
}
