//! The JSONPath of printer columns, such as `.status.conditions[?(@.type=="Ready")].status`.

use serde_json::Value;

/// The first value that a path leads to. A path that is not understood leads to none.
pub(super) fn first<'a>(path: &str, root: &'a Value) -> Option<&'a Value> {
    let (mut rest, mut found) = (path.trim().trim_start_matches('$'), vec![root]);
    while !rest.is_empty() {
        let step;
        (step, rest) = Step::parse(rest)?;
        found = found
            .into_iter()
            .flat_map(|value| step.follow(value))
            .collect();
    }
    found.into_iter().next()
}

enum Step<'p> {
    Field(String),
    /// Negative counts from the end.
    Index(i64),
    All,
    Filter {
        path: &'p str,
        test: Option<(bool, Value)>,
    },
}

impl<'p> Step<'p> {
    fn parse(text: &'p str) -> Option<(Self, &'p str)> {
        if let Some(rest) = text.strip_prefix('.') {
            return Some(Self::field(rest));
        }
        if let Some(rest) = text.strip_prefix("[?(@") {
            let (filter, rest) = rest.split_once(")]")?;
            let split = |operator| {
                filter
                    .split_once(operator)
                    .map(|(path, value)| (path, operator == "==", value))
            };
            return Some(match split("==").or(split("!=")) {
                Some((path, equal, value)) => (
                    Self::Filter {
                        path,
                        test: Some((equal, literal(value)?)),
                    },
                    rest,
                ),
                None => (
                    Self::Filter {
                        path: filter,
                        test: None,
                    },
                    rest,
                ),
            });
        }
        let step = match text.strip_prefix('[')?.split_once(']')? {
            ("*", rest) => (Self::All, rest),
            (inner, rest) => match literal(inner.split(':').next()?)? {
                Value::String(name) => (Self::Field(name.replace(r"\.", ".")), rest),
                number => (Self::Index(number.as_i64()?), rest),
            },
        };
        Some(step)
    }

    fn field(text: &'p str) -> (Self, &'p str) {
        let (mut name, mut letters) = (String::new(), text.chars());
        while !letters.as_str().starts_with(['.', '[']) {
            match letters.next() {
                Some('\\') => name.extend(letters.next()),
                Some(letter) => name.push(letter),
                None => break,
            }
        }
        (
            if name == "*" {
                Self::All
            } else {
                Self::Field(name)
            },
            letters.as_str(),
        )
    }

    fn follow<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        match self {
            Self::Field(name) => value.get(name).into_iter().collect(),
            Self::Index(index) => {
                let from_start = if *index < 0 {
                    index + items.len() as i64
                } else {
                    *index
                };
                usize::try_from(from_start)
                    .ok()
                    .and_then(|index| items.get(index))
                    .into_iter()
                    .collect()
            }
            Self::All => items
                .iter()
                .chain(value.as_object().into_iter().flat_map(|map| map.values()))
                .collect(),
            Self::Filter { path, test } => {
                let passes = |found: &Value| {
                    test.as_ref()
                        .is_none_or(|(equal, wanted)| (found == wanted) == *equal)
                };
                items
                    .iter()
                    .filter(|item| first(path, item).is_some_and(passes))
                    .collect()
            }
        }
    }
}

fn literal(text: &str) -> Option<Value> {
    match text
        .trim()
        .strip_prefix('\'')
        .and_then(|rest| rest.strip_suffix('\''))
    {
        Some(quoted) => Some(quoted.into()),
        None => serde_json::from_str(text).ok(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn paths_of_real_definitions_find_their_values() {
        let object = json!({
            "labels": { "a.b/c": "dotted" },
            "items": [{ "type": "A", "n": 1 }, { "type": "B", "n": 2, "on": true }],
        });
        for (path, expected) in [
            (r".labels.a\.b/c", Some(json!("dotted"))),
            (".labels['a.b/c']", Some(json!("dotted"))),
            (".items[0].n", Some(json!(1))),
            (".items[-1:].n", Some(json!(2))),
            (".items[*].on", Some(json!(true))),
            (r#".items[?(@.type=="B")].n"#, Some(json!(2))),
            (".items[?(@.type != 'A')].n", Some(json!(2))),
            (".items[?(@.on)].type", Some(json!("B"))),
            (".items[-9]", None),
            (".items[?(@.type==", None),
            ("items", None),
        ] {
            assert_eq!(super::first(path, &object).cloned(), expected, "{path}");
        }
    }
}
