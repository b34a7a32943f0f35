//! A stand-in for the `fields` module, with merge patches only. It goes when that module exists.

use crate::backend::*;
use crate::resource::*;
use serde_json::Value;
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Validation {
    Strict,
    #[default]
    Warn,
    Ignore,
}
pub(crate) struct Writer<'a> {
    pub name: &'a str,
    pub api_version: &'a str,
    pub subresource: Option<&'a str>,
}
pub(crate) struct Shape;
pub(crate) fn merge_patch(a: &mut Value, b: &Value) {
    json_patch::merge(a, b)
}
pub(crate) fn keep_times_if_unchanged(_: &mut Value, _: &Value) {}
impl Shape {
    pub fn of_version(_: &Kind, _: &str) -> ApiResult<Self> {
        Ok(Shape)
    }
    pub fn normalize(&self, _: &mut Value) {}
    pub fn admit(&self, _: &mut Value, _: Validation, _: &mut Vec<String>) -> ApiResult<()> {
        Ok(())
    }
    pub fn validate(&self, _: &Value, _: Option<&Value>, _: &mut Violations) {}
    pub fn patch(&self, mut l: Value, p: &Patch) -> ApiResult<Value> {
        if let Patch::Merge(p) = p {
            merge_patch(&mut l, p)
        }
        Ok(l)
    }
    pub fn apply(
        &self,
        _: Option<&Value>,
        d: Value,
        _: &Writer,
        _: bool,
        _: Validation,
        _: &mut Vec<String>,
    ) -> ApiResult<Value> {
        Ok(d)
    }
    pub fn track(&self, _: &mut Value, _: Option<&Value>, _: Option<&Writer>) {}
}
