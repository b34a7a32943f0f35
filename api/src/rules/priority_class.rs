//! The rules of PriorityClasses.

use super::edit::Json;
use super::field::Field;
use super::plain::Rules;
use super::pod::PRIORITIES;

pub(crate) const PRIORITY_CLASS: Rules = Rules {
    defaults: |class| class.fill("preemptionPolicy", "PreemptLowerPriority"),
    check_create: create,
    check_update: |class, old| {
        if class.value["value"] != old["value"] {
            class
                .get("value")
                .forbidden("may not be changed in an update.");
        }
        class
            .get("preemptionPolicy")
            .immutable(&old["preemptionPolicy"]);
    },
    ..Rules::with_generations("priorityclass")
};

fn create(class: Field) {
    let (metadata, value) = (class.get("metadata"), class.get("value"));
    let name = metadata.get("name");
    if name.text().starts_with("system-") {
        let is_known = PRIORITIES
            .iter()
            .any(|it| it.0 == name.text() && *value.value == it.1);
        name.forbidden_if(
            !is_known || class.has("globalDefault"),
            "priority class names with 'system-' prefix are reserved for system use only",
        );
    } else if value.number() > 1_000_000_000 {
        value.forbidden("maximum allowed value of a user defined priority is 1000000000");
    }
    class
        .get("preemptionPolicy")
        .needed()
        .one_of(&["PreemptLowerPriority", "Never"]);
}
