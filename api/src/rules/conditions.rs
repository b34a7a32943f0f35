//! The validation of conditions in the standard form.

use std::collections::BTreeSet;

use super::field::{Field, NOT_NEGATIVE};
use super::formats::{is_made_of, label_key};

pub(super) fn check(conditions: Field) {
    let mut seen = BTreeSet::new();
    for condition in conditions.items() {
        let type_ = condition.get("type");
        type_
            .always(label_key)
            .distinct(&mut seen, type_.text().to_owned());
        condition
            .get("status")
            .if_set_one_of(&["False", "True", "Unknown"]);
        condition.get("observedGeneration").in_range(NOT_NEGATIVE);
        condition.needs(&["lastTransitionTime"]);
        condition
            .get("reason")
            .needed()
            .format(reason)
            .at_most(1024);
        condition.get("message").at_most(32 << 10);
    }
}

fn reason(text: &str) -> Result<(), &'static str> {
    let fits = is_made_of(text, "_,:")
        && text.starts_with(char::is_alphabetic)
        && !text.ends_with([',', ':']);
    fits.then_some(())
        .ok_or("must be one word that starts with a letter, such as PodsStarting")
}
