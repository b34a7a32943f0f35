//! The rules of PersistentVolumeClaims.

use serde_json::Value;
use trimtab::resource::Quantity;

use super::{ATTRIBUTES, check_shared, data_source, keep_in_spec};
use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::label_key;
use crate::rules::labels;
use crate::rules::plain::Rules;
use crate::rules::pod::round_resources;

pub(crate) const PERSISTENT_VOLUME_CLAIM: Rules = Rules {
    defaults: |claim| {
        claim.within("spec", default_spec);
        claim.within("spec", data_source::reconcile);
    },
    prepare: |claim, old| {
        let old = old.map_or(&Value::Null, |old| &old["spec"]);
        claim.edit("spec", |spec| data_source::settle(spec, old));
        claim.within("status", default_status);
    },
    check: |claim| check_spec(claim.get("spec")),
    check_update: update,
    check_status: |claim, _| status(claim.get("status")),
    ..Rules::without_generations("persistentvolumeclaim")
};

/// What named the class before the field did.
const CLASS: &str = "volume.beta.kubernetes.io/storage-class";

pub(crate) fn default_spec(spec: &mut Value) {
    spec.fill("volumeMode", "Filesystem");
    spec.edit("resources", |resources| {
        resources.edit("limits", round_resources);
        resources.edit("requests", round_resources);
    });
}

pub(crate) fn default_status(status: &mut Value) {
    status.fill("phase", "Pending");
    status.edit("capacity", round_resources);
    status.edit("allocatedResources", round_resources);
}

pub(crate) fn check_spec(spec: Field) {
    check_shared(spec);
    labels::selector(spec.get("selector"));
    let resources = spec.child_with("resources", &spec.value["resources"]["requests"]);
    resources.key("storage").needed().positive_quantity();
    data_source::check(spec);
}

fn size(list: &Value) -> Quantity {
    list["storage"].text().parse().unwrap_or_default()
}

fn update(claim: Field, old: &Value) {
    let (spec, old_spec) = (claim.get("spec"), &old["spec"]);
    let [new_size, old_size] =
        [spec.value, old_spec].map(|spec| size(&spec["resources"]["requests"]));
    let is_bound = claim.value["status"]["phase"] == "Bound";
    let (class, note) = (
        &spec.value["storageClassName"],
        &old["metadata"]["annotations"][CLASS],
    );
    let gains_class = old_spec["storageClassName"].is_null()
        && !class.is_null()
        && (note.is_null() || note == class);
    let fixed_part = |spec: &Value| {
        let mut spec = spec.clone();
        let free = [
            ("volumeName", old_spec["volumeName"].is_null()),
            ("storageClassName", gains_class),
            (ATTRIBUTES, is_bound),
        ];
        for (name, _) in free.into_iter().filter(|entry| entry.1) {
            spec.unset(name);
        }
        if is_bound || new_size == old_size {
            spec.edit("resources", |it| {
                it.edit("requests", |all| _ = all.unset("storage"))
            });
        }
        spec
    };
    if spec.value != old_spec && fixed_part(spec.value) != fixed_part(old_spec) {
        spec.forbidden("spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims");
    }
    if new_size < old_size && new_size <= size(&old["status"]["capacity"]) {
        spec.get("resources")
            .get("requests")
            .get("storage")
            .forbidden("field can not be less than status.capacity");
    }
    let new_note = claim.value["metadata"]["annotations"][CLASS].text();
    if new_note != note.text() && !(gains_class && new_note.is_empty()) {
        claim
            .get("metadata")
            .get("annotations")
            .get(CLASS)
            .invalid("field is immutable");
    }
    keep_in_spec(claim, old, "volumeMode");
    let has_attributes = !old["status"]["currentVolumeAttributesClassName"].is_null();
    if has_attributes
        && spec.get(ATTRIBUTES).is_empty()
        && spec.value[ATTRIBUTES] != old_spec[ATTRIBUTES]
    {
        spec.get(ATTRIBUTES)
            .forbidden("may not be emptied once the volume has a class");
    }
}

fn status(status: Field) {
    const PROGRESS: [&str; 5] = [
        "ControllerResizeInProgress",
        "ControllerResizeInfeasible",
        "NodeResizePending",
        "NodeResizeInProgress",
        "NodeResizeInfeasible",
    ];
    for list in ["capacity", "allocatedResources"] {
        for (_, amount) in status.get(list).entries() {
            amount.must(
                !amount.quantity().is_some_and(Quantity::is_negative),
                "must be a valid resource quantity",
            );
        }
    }
    for (name, amount) in status.get("allocatedResources").entries() {
        amount.format_of(name, resizable);
    }
    let all = status.get("allocatedResourceStatuses");
    for (name, progress) in all.entries() {
        all.format_of(name, resizable);
        status
            .child_with("allocatedResourceStatuses", progress.value)
            .if_set_one_of(&PROGRESS);
    }
}

fn resizable(name: &str) -> Result<(), &'static str> {
    label_key(name)?;
    let is_known = name == "storage" || (name.contains('/') && !name.contains("kubernetes.io/"));
    is_known
        .then_some(())
        .ok_or("must be storage or a name with a domain")
}
