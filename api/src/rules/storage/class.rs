//! The rules of StorageClasses.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use trimtab::resource::ViolationKind;

use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::label_key;
use crate::rules::plain::Rules;

pub(crate) const STORAGE_CLASS: Rules = Rules {
    defaults: |class| {
        class.fill("reclaimPolicy", "Delete");
        class.fill("volumeBindingMode", "Immediate");
    },
    check,
    check_update: update,
    ..Rules::without_generations("storageclass")
};

fn check(class: Field) {
    class
        .get("provisioner")
        .needed()
        .format(|name| label_key(&name.to_ascii_lowercase()));
    class.get("reclaimPolicy").one_of(&["Delete", "Retain"]);
    class
        .get("volumeBindingMode")
        .if_set_one_of(&["Immediate", "WaitForFirstConsumer"]);
    let parameters = class.get("parameters");
    parameters.must(!parameters.has(""), "a key cannot be empty");
    let size: usize = parameters
        .entries()
        .map(|(key, value)| key.len() + value.text().len())
        .sum();
    if size > 256 << 10 || parameters.entries().count() > 512 {
        parameters.report(
            ViolationKind::TooLong,
            "may not be more than 512, or than 262144 bytes",
        );
    }
    // Kubernetes takes a term without requirements for a duplicate.
    let mut seen = BTreeSet::from([BTreeMap::new()]);
    class.each("allowedTopologies", |term| {
        let requirements = term.get("matchLabelExpressions");
        requirements.distinct(&mut seen, topology(requirements));
    });
}

/// Checks the requirements of a term, and gives them in a form that has no order.
fn topology(requirements: Field) -> BTreeMap<String, BTreeSet<String>> {
    let (mut keys, mut all) = (BTreeSet::new(), BTreeMap::new());
    for requirement in requirements.items() {
        let (key, mut values) = (requirement.get("key"), BTreeSet::new());
        key.always(label_key)
            .distinct(&mut keys, key.text().to_owned());
        for value in requirement.get("values").needed().items() {
            value.distinct(&mut values, value.text().to_owned());
        }
        all.insert(key.text().to_owned(), values);
    }
    all
}

fn update(class: Field, old: &Value) {
    for name in ["parameters", "provisioner", "reclaimPolicy"] {
        if class.value[name] != old[name] {
            class
                .get(name)
                .forbidden(format_args!("updates to {name} are forbidden."));
        }
    }
    class
        .get("volumeBindingMode")
        .immutable(&old["volumeBindingMode"]);
}
