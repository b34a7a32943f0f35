//! Field selectors.

use std::fmt;
use std::str::FromStr;

use super::{MAX_TERMS, SelectorError};
use crate::resource::Kind;

/// A field selector, such as `spec.nodeName=a,status.phase!=Failed`. The default matches
/// everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldSelector(pub(crate) Vec<FieldTerm>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FieldTerm {
    pub(crate) path: String,
    pub(crate) equal: bool,
    pub(crate) value: String,
}

impl FieldSelector {
    /// Also requires that a field has a value.
    #[must_use]
    pub fn equals(mut self, path: &str, value: impl fmt::Display) -> Self {
        self.0.push(FieldTerm {
            path: path.to_owned(),
            equal: true,
            value: value.to_string(),
        });
        self
    }

    /// Also requires that a field does not have a value.
    #[must_use]
    pub fn differs(mut self, path: &str, value: impl fmt::Display) -> Self {
        self.0.push(FieldTerm {
            path: path.to_owned(),
            equal: false,
            value: value.to_string(),
        });
        self
    }

    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The path and value of each field that must have one.
    #[doc(hidden)]
    pub fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .filter(|term| term.equal)
            .map(|term| (&*term.path, &*term.value))
    }

    /// Replaces the path and value of each term.
    #[doc(hidden)]
    pub fn try_map<E>(
        mut self,
        map: impl Fn(&str, &str) -> Result<(String, String), E>,
    ) -> Result<Self, E> {
        for term in &mut self.0 {
            (term.path, term.value) = map(&term.path, &term.value)?;
        }
        Ok(self)
    }

    /// Refuses a field that the kind cannot be selected by.
    #[doc(hidden)]
    pub fn check(&self, kind: &Kind) -> Result<(), SelectorError> {
        let known = || {
            ["metadata.name", "metadata.namespace"]
                .into_iter()
                .chain(kind.spec().selectable.iter().map(|s| &**s))
        };
        match self
            .0
            .iter()
            .find(|term| !known().any(|path| path == term.path))
        {
            None => Ok(()),
            Some(term) => {
                let known = known().collect::<Vec<_>>().join(", ");
                let problem = format!(
                    "field label not supported: {}; {kind} have {known}",
                    term.path
                );
                Err(SelectorError::new(&self.to_string(), problem))
            }
        }
    }

    /// `field` gives the text of a field, which is empty if the field is absent.
    pub(crate) fn matches_with<T: AsRef<str>>(&self, field: impl Fn(&str) -> T) -> bool {
        self.0.iter().all(|term| {
            let found = field(&term.path);
            // A false or zero field is left out of the JSON.
            let omitted = found.as_ref().is_empty() && matches!(term.value.as_str(), "false" | "0");
            (omitted || found.as_ref() == term.value) == term.equal
        })
    }
}

impl FromStr for FieldSelector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut escaped = false;
        let terms = text.split(|character| {
            let ends = character == ',' && !escaped;
            escaped = character == '\\' && !escaped;
            ends
        });
        let terms: Vec<_> = terms.filter(|term| !term.is_empty()).collect();
        if terms.len() > MAX_TERMS {
            return Err(SelectorError::too_many_terms());
        }
        terms
            .into_iter()
            .map(parse_term)
            .collect::<Result<_, _>>()
            .map(Self)
            .map_err(|problem| SelectorError::new(text, problem))
    }
}

fn parse_term(term: &str) -> Result<FieldTerm, String> {
    let (path, written) = term
        .split_once('=')
        .ok_or_else(|| format!("{term:?} needs = or !="))?;
    let (path, equal, written) = match path.strip_suffix('!') {
        Some(path) => (path, false, written),
        None => (path, true, written.strip_prefix('=').unwrap_or(written)),
    };
    if path.trim_end().ends_with('!') {
        return Err(format!(
            "{term:?} has a stray `!`; write != without a space"
        ));
    }
    let (mut value, mut characters) = (String::new(), written.chars());
    while let Some(character) = characters.next() {
        let plain = match character {
            '\\' => characters.next().filter(|next| r"\,=".contains(*next)),
            '=' => None,
            other => Some(other),
        };
        value.push(plain.ok_or(r"in a value, write \\, \, and \= for those characters")?);
    }
    Ok(FieldTerm {
        path: path.trim().to_owned(),
        equal,
        value,
    })
}

impl fmt::Display for FieldSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, FieldTerm { path, equal, value }) in self.0.iter().enumerate() {
            let value = value
                .replace('\\', r"\\")
                .replace(',', r"\,")
                .replace('=', r"\=");
            write!(
                f,
                "{}{path}{}{value}",
                if number == 0 { "" } else { "," },
                if *equal { "=" } else { "!=" }
            )?;
        }
        Ok(())
    }
}
