//! Label selectors in their text form.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use super::{MAX_TERMS, SelectorError};
use crate::resource::names::{check_label_key, check_label_value};

/// A valid label selector, such as `tier in (web,db),!canary`. The default matches everything.
///
/// ```
/// use trimtab::resource::Selector;
///
/// let selector: Selector = "tier in (web,db),!canary".parse()?;
/// assert!(selector.matches(&[("tier".into(), "db".into())].into()));
/// assert!("tier in web".parse::<Selector>().is_err());
/// # Ok::<(), trimtab::resource::SelectorError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selector(Vec<Term>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Test {
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

impl Selector {
    /// Selects the objects that have all of these labels.
    pub fn from_labels(labels: &BTreeMap<String, String>) -> Result<Self, SelectorError> {
        let mut selector = Self::default();
        for (key, value) in labels {
            let test = Test::In(BTreeSet::from([value.clone()]));
            selector
                .require(key, test)
                .map_err(|problem| SelectorError::new(&format!("{key}={value}"), problem))?;
        }
        Ok(selector)
    }

    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it selects an object with these labels.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.matches_with(|key| labels.get(key).map(String::as_str))
    }

    /// The labels that every selected object has, for looking candidates up in an index.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|term| match &term.test {
            Test::In(values) if values.len() == 1 => {
                Some((term.key.as_str(), values.first()?.as_str()))
            }
            _ => None,
        })
    }

    /// For each term that needs a label, the entries of which a selected object has one: `key=value`, or
    /// `key` if any value may do.
    #[doc(hidden)]
    pub fn index_entries(&self) -> impl Iterator<Item = Vec<String>> {
        self.0.iter().filter_map(|Term { key, test }| match test {
            Test::In(values) => Some(
                values
                    .iter()
                    .map(|value| format!("{key}={value}"))
                    .collect(),
            ),
            Test::Exists | Test::Above(_) | Test::Below(_) => Some(vec![key.clone()]),
            Test::NotIn(_) | Test::Absent => None,
        })
    }

    /// As `matchExpressions`. `<` and `>` have no such form.
    #[doc(hidden)]
    pub fn structured(&self) -> Option<super::LabelSelector> {
        let requirement = |Term { key, test }: &Term| {
            let (operator, values) = match test {
                Test::In(values) => ("In", values.clone()),
                Test::NotIn(values) => ("NotIn", values.clone()),
                Test::Exists => ("Exists", BTreeSet::new()),
                Test::Absent => ("DoesNotExist", BTreeSet::new()),
                Test::Above(_) | Test::Below(_) => return None,
            };
            serde_json::from_value(
                serde_json::json!({ "key": key, "operator": operator, "values": values }),
            )
            .ok()
        };
        self.0
            .iter()
            .map(requirement)
            .collect::<Option<Vec<super::Requirement>>>()
            .map(Into::into)
    }

    /// The first term that these labels do not meet.
    #[doc(hidden)]
    pub fn unmet(&self, labels: &BTreeMap<String, String>) -> Option<Self> {
        self.0
            .iter()
            .map(|term| Self(vec![term.clone()]))
            .find(|one| !one.matches(labels))
    }

    pub(crate) fn matches_with<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|term| {
            let value = label(&term.key);
            let number = || value.and_then(|text| text.parse::<i64>().ok());
            match &term.test {
                Test::In(values) => value.is_some_and(|value| values.contains(value)),
                Test::NotIn(values) => !value.is_some_and(|value| values.contains(value)),
                Test::Exists => value.is_some(),
                Test::Absent => value.is_none(),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }

    pub(super) fn require(&mut self, key: &str, test: Test) -> Result<(), String> {
        check_label_key(key).map_err(|rule| format!("the key {key:?} {rule}"))?;
        if let Test::In(values) | Test::NotIn(values) = &test {
            for value in values {
                check_label_value(value).map_err(|rule| format!("the value {value:?} {rule}"))?;
            }
        }
        self.0.push(Term {
            key: key.to_owned(),
            test,
        });
        Ok(())
    }

    /// Selectors with the same terms are equal, in whatever order those were required.
    pub(super) fn sorted(mut self) -> Self {
        self.0.sort();
        self
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut selector = Self::default();
        if text.trim().is_empty() {
            return Ok(selector);
        }
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = character == '(' || (in_set && character != ')');
            character == ',' && !in_set
        });
        for (number, term) in terms.enumerate() {
            if number == MAX_TERMS {
                return Err(SelectorError::too_many_terms());
            }
            parse_term(term.trim())
                .and_then(|(key, test)| selector.require(key, test))
                .map_err(|problem| SelectorError::new(text, problem))?;
        }
        Ok(selector.sorted())
    }
}

fn parse_term(term: &str) -> Result<(&str, Test), String> {
    if let Some(key) = term.strip_prefix('!') {
        return Ok((key.trim(), Test::Absent));
    }
    let end = term.find(|character: char| character.is_whitespace() || "=!<>(".contains(character));
    let (key, rest) = term.split_at(end.unwrap_or(term.len()));
    let rest = rest.trim();
    let operators = ["==", "!=", "=", ">", "<", "in", "notin"];
    let Some((operator, operand)) = operators
        .iter()
        .find_map(|each| Some((*each, rest.strip_prefix(each)?.trim())))
    else {
        let unknown =
            || format!("after {key:?} comes =, !=, <, >, in, notin or a comma, not {rest:?}");
        return if rest.is_empty() {
            Ok((key, Test::Exists))
        } else {
            Err(unknown())
        };
    };
    let one = || BTreeSet::from([operand.to_owned()]);
    let number = || {
        operand
            .parse()
            .map_err(|_| format!("{operator} needs a whole number, not {operand:?}"))
    };
    let set = || match operand
        .strip_prefix('(')
        .and_then(|inner| inner.strip_suffix(')'))
    {
        Some(inner) => Ok(inner
            .split(',')
            .map(|value| value.trim().to_owned())
            .collect()),
        None => Err(format!(
            "{operator} needs its values in brackets, as in `{key} {operator} (a,b)`"
        )),
    };
    let test = match operator {
        "=" | "==" => Test::In(one()),
        "!=" => Test::NotIn(one()),
        ">" => Test::Above(number()?),
        "<" => Test::Below(number()?),
        "in" => Test::In(set()?),
        _ => Test::NotIn(set()?),
    };
    Ok((key, test))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |values: &BTreeSet<String>| {
            values
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(",")
        };
        for (number, Term { key, test }) in self.0.iter().enumerate() {
            f.write_str(if number == 0 { "" } else { "," })?;
            match test {
                Test::In(values) if values.len() == 1 => write!(f, "{key}={}", joined(values)),
                Test::NotIn(values) if values.len() == 1 => write!(f, "{key}!={}", joined(values)),
                Test::In(values) => write!(f, "{key} in ({})", joined(values)),
                Test::NotIn(values) => write!(f, "{key} notin ({})", joined(values)),
                Test::Exists => write!(f, "{key}"),
                Test::Absent => write!(f, "!{key}"),
                Test::Above(bound) => write!(f, "{key}>{bound}"),
                Test::Below(bound) => write!(f, "{key}<{bound}"),
            }?;
        }
        Ok(())
    }
}
