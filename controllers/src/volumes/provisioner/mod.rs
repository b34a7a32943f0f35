//! Stands in for every class's provisioner, while there is a simulated or a real trimtab node.

mod claims;
mod default_class;
mod own_nodes;
mod plan;
mod volumes;

use trimtab::{Bundle, Object};
use trimtab_api::StorageClass;

pub(super) fn bundle() -> Bundle {
    Bundle::new()
        .controller::<default_class::DefaultClass>()
        .controller::<claims::Provisioner>()
        .controller::<volumes::Deleter>()
        // It outlasts the node that caused it.
        .varying_objects::<StorageClass>(|class| {
            class.name() == plan::STANDARD && class.provisioner == plan::DRIVER
        })
}
