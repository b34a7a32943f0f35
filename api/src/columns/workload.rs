use trimtab::resource::{IntOrString, LabelSelector};

use super::{listed, or_none};
use crate::{ControllerRevision, PodTemplateSpec};

pub(crate) fn containers(template: &PodTemplateSpec) -> String {
    listed(
        template
            .spec
            .containers
            .iter()
            .map(|container| &container.name),
    )
}

pub(crate) fn images(template: &PodTemplateSpec) -> String {
    listed(
        template
            .spec
            .containers
            .iter()
            .map(|container| &container.image),
    )
}

pub(crate) fn selector(selector: &LabelSelector) -> String {
    or_none(
        &selector
            .compile()
            .map(|selector| selector.to_string())
            .unwrap_or_default(),
    )
}

pub(crate) fn controller(revision: &ControllerRevision) -> String {
    let Some(owner) = revision
        .metadata
        .owner_references
        .iter()
        .find(|owner| owner.controller)
    else {
        return or_none("");
    };
    let kind = owner.kind.to_lowercase();
    match owner.api_version.split_once('/') {
        Some((group, _)) => format!("{kind}.{group}/{}", owner.name),
        None => format!("{kind}/{}", owner.name),
    }
}

pub(crate) fn bound(bound: Option<&IntOrString>) -> String {
    bound.map_or("N/A".to_owned(), ToString::to_string)
}
