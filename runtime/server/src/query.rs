//! The parameters of a request.

use std::str::FromStr;

use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Filter, Revision};
use trimtab_core::resource::{FieldSelector, Violation, ViolationKind};

use super::bad_request;
use super::target::Target;

pub(super) struct Query(pub(super) Vec<(String, String)>);

/// Parameters that do not go together.
pub(super) fn invalid_option(kind: ViolationKind, name: &str, problem: &str) -> ApiError {
    let violation = Violation::new(kind, name, problem);
    ApiError::new(
        ApiReason::Invalid,
        format!("the request's options are invalid: {violation}"),
    )
    .with_violations(vec![violation])
}

impl Query {
    pub(super) fn parse(text: Option<&str>) -> Self {
        Self(
            form_urlencoded::parse(text.unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
        )
    }

    fn raw(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    /// An empty value is none.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.raw(name).filter(|value| !value.is_empty())
    }

    /// As in Kubernetes, anything but `false` and `0` is true.
    pub(super) fn switch(&self, name: &str) -> Option<bool> {
        self.raw(name)
            .map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.switch(name).unwrap_or(false)
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> ApiResult<Option<T>> {
        let parse = |text: &str| {
            text.parse()
                .map_err(|_| bad_request(format!("{name} is {text:?}: give a number")))
        };
        self.text(name).map(parse).transpose()
    }

    /// `0`, which means any revision, is none.
    pub(super) fn revision(&self) -> ApiResult<Option<Revision>> {
        Ok(self
            .number("resourceVersion")?
            .filter(|revision| *revision != 0))
    }

    pub(super) fn filter(&self, target: &Target) -> ApiResult<Filter> {
        let served = &target.served;
        let old = |name| self.text(name).filter(|_| served.flat);
        let labels = old("labels")
            .or(self.text("labelSelector"))
            .unwrap_or_default()
            .parse()?;
        let mut fields = match old("fields") {
            Some(text) => from_flat(text.parse()?, target)?,
            None => self.text("fieldSelector").unwrap_or_default().parse()?,
        };
        fields = crate::events::to_core_fields(&served.api_version, fields)?;
        fields.check(&served.kind)?;
        if let Some(name) = &target.name {
            fields = fields.equals("metadata.name", name);
        }
        Ok(Filter {
            namespace: target.namespace.clone(),
            labels,
            fields,
            metadata_only: false,
        })
    }
}

/// Renames a flat version's fields to the hub's.
fn from_flat(selector: FieldSelector, target: &Target) -> ApiResult<FieldSelector> {
    let known = &target.served.serving.flat_fields;
    selector.try_map(|field, value| {
        if field == "name" {
            return Ok(("metadata.name".to_owned(), value.to_owned()));
        }
        let (_, path, convert) =
            known
                .iter()
                .find(|(name, ..)| *name == field)
                .ok_or_else(|| {
                    let names: Vec<_> = ["name"]
                        .into_iter()
                        .chain(known.iter().map(|(name, ..)| *name))
                        .collect();
                    bad_request(format!(
                        "field label not supported: {field}; use {}",
                        names.join(", ")
                    ))
                })?;
        let value =
            convert(value).ok_or_else(|| bad_request(format!("{field} cannot be {value:?}")))?;
        Ok(((*path).to_owned(), value))
    })
}
