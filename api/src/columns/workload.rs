use trimtab::resource::LabelSelector;

use super::{listed, or_none};
use crate::PodTemplateSpec;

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
