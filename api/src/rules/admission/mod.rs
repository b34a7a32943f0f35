//! The rules of webhook configurations and admission policies. They do not read the expressions.

mod matching;
mod policy;
mod webhook;

pub(crate) use self::policy::{VALIDATING_ADMISSION_POLICY, VALIDATING_ADMISSION_POLICY_BINDING};
pub(crate) use self::webhook::{MUTATING_WEBHOOK_CONFIGURATION, VALIDATING_WEBHOOK_CONFIGURATION};
use super::field::Field;

const FAILURE_POLICIES: [&str; 2] = ["Fail", "Ignore"];

fn needs_text(text: Field) {
    if text.text().trim().is_empty() {
        text.required("must be set");
    }
}
