//! The validation of privileges.

use std::ops::RangeInclusive;

use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::{relative_path, sysctl_name};

const IDS: RangeInclusive<i64> = 0..=i32::MAX as i64;

pub(super) fn pod(spec: Field) {
    let context = spec.get("securityContext");
    shared(context);
    context.get("fsGroup").in_range(IDS);
    context.each("supplementalGroups", |group| _ = group.in_range(IDS));
    context
        .get("fsGroupChangePolicy")
        .one_of(&["Always", "OnRootMismatch"]);
    context
        .get("supplementalGroupsPolicy")
        .one_of(&["Merge", "Strict"]);
    context.get("seLinuxChangePolicy").one_of(&["Recursive"]);
    for sysctl in context.get("sysctls").unique_by("name").items() {
        sysctl.get("name").needed().format(sysctl_name);
    }
    let shares_twice = spec.value["shareProcessNamespace"] == true && spec.has("hostPID");
    spec.get("shareProcessNamespace")
        .must(!shares_twice, "cannot be true together with hostPID");
    if spec.value["hostUsers"] == false {
        for name in ["hostNetwork", "hostPID", "hostIPC"] {
            spec.get(name).forbidden_if(true, "needs hostUsers");
        }
    }
}

pub(super) fn container(context: Field) {
    shared(context);
    context.get("procMount").one_of(&["Default", "Unmasked"]);
    let is_admin = context.value["capabilities"]["add"]
        .list()
        .iter()
        .any(|added| added == "CAP_SYS_ADMIN");
    let escalates = is_admin || context.value["privileged"] == true;
    context.must(
        !escalates || context.value["allowPrivilegeEscalation"] != false,
        "allowPrivilegeEscalation cannot be false with privileged or CAP_SYS_ADMIN",
    );
}

fn shared(context: Field) {
    context.get("runAsUser").in_range(IDS);
    context.get("runAsGroup").in_range(IDS);
    context.with("appArmorProfile", |armor| {
        profile(armor);
        armor.with("localhostProfile", |name| _ = name.needed());
    });
    context.with("seccompProfile", |seccomp| {
        profile(seccomp);
        seccomp.get("localhostProfile").format(relative_path);
    });
}

fn profile(profile: Field) {
    let file = profile.get("localhostProfile");
    match profile
        .get("type")
        .needed()
        .one_of(&["Localhost", "RuntimeDefault", "Unconfined"])
        .text()
    {
        "Localhost" if file.value.is_null() => file.needed(),
        "Localhost" => file,
        _ => file.must(false, "can be set only if the type is Localhost"),
    };
}
