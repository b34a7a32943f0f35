//! The rules of ControllerRevisions.

use super::field::NOT_NEGATIVE;
use super::plain::Rules;

pub(crate) const CONTROLLER_REVISION: Rules = Rules {
    check: |revision| _ = revision.get("revision").in_range(NOT_NEGATIVE),
    check_create: |revision| match revision.get("data") {
        data if data.value.is_null() => data.required("data is mandatory"),
        data if !data.value.is_object() => data.required("data must be a valid JSON object"),
        _ => {}
    },
    check_update: |revision, old| revision.get("data").immutable(&old["data"]),
    ..Rules::without_generations("controllerrevision")
};
