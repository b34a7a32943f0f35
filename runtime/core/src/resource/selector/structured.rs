//! Label selectors as objects hold them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::labels::Test;
use super::{Selector, SelectorError};

/// A label selector as it stands in a spec. It may be invalid; [`LabelSelector::compile`] checks it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LabelSelector {
    /// Labels that must all be there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

/// One test of one label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`; for nodes also `Gt` or `Lt`.
    pub operator: String,
    /// What the operator compares with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl From<BTreeMap<String, String>> for LabelSelector {
    fn from(match_labels: BTreeMap<String, String>) -> Self {
        Self {
            match_labels,
            match_expressions: Vec::new(),
        }
    }
}

impl From<Vec<Requirement>> for LabelSelector {
    fn from(match_expressions: Vec<Requirement>) -> Self {
        Self {
            match_labels: BTreeMap::new(),
            match_expressions,
        }
    }
}

impl LabelSelector {
    /// Checks it and makes it fit for matching.
    pub fn compile(&self) -> Result<Selector, SelectorError> {
        let mut selector = Selector::from_labels(&self.match_labels)?;
        for requirement in &self.match_expressions {
            let Requirement {
                key,
                operator,
                values,
            } = requirement;
            requirement
                .test()
                .and_then(|test| selector.require(key, test))
                .map_err(|problem| {
                    SelectorError::new(&format!("{key} {operator} {}", values.join(",")), problem)
                })?;
        }
        Ok(selector.sorted())
    }
}

impl Requirement {
    fn test(&self) -> Result<Test, String> {
        let operator = self.operator.as_str();
        let number = |text: &str| {
            text.parse()
                .map_err(|_| format!("{operator} needs a whole number"))
        };
        match (operator, self.values.as_slice()) {
            ("In" | "NotIn", []) => Err(format!("{operator} needs at least one value")),
            ("In", values) => Ok(Test::In(values.iter().cloned().collect())),
            ("NotIn", values) => Ok(Test::NotIn(values.iter().cloned().collect())),
            ("Exists", []) => Ok(Test::Exists),
            ("DoesNotExist", []) => Ok(Test::Absent),
            ("Exists" | "DoesNotExist", _) => Err(format!("{operator} takes no values")),
            ("Gt", [bound]) => Ok(Test::Above(number(bound)?)),
            ("Lt", [bound]) => Ok(Test::Below(number(bound)?)),
            ("Gt" | "Lt", _) => Err(format!("{operator} takes one value")),
            _ => Err("the operator must be In, NotIn, Exists or DoesNotExist".to_owned()),
        }
    }
}
