//! The custom resources of kube-rs as ours.

use trimtab_core::resource::kind::{KindSpec, defined};
use trimtab_core::resource::typed::decode;
use trimtab_core::{Kind, Resource};
use trimtab_kube::client::core::CustomResourceExt;
pub use trimtab_kube::client::core::ObjectMeta;
pub use trimtab_kube::client::core::object::HasStatus;

/// Makes the type of a `#[derive(kube::CustomResource)]` a [`Resource`](trait@crate::Resource) too.
///
/// Its kind has the names, schema, columns and subresources of `crd()`. A
/// [`StatusWriter`](crate::StatusWriter) needs a status that implements `Default`.
///
/// Write `trimtab::kube_resource!(Document);` beside the type.
#[macro_export]
macro_rules! kube_resource {
    ($resource:ty) => {
        const _: () = {
            use $crate::kube_resource::{HasStatus as KubeStatus, ObjectMeta};

            impl $crate::Object for $resource {
                type Meta = ObjectMeta;

                fn meta(&self) -> &ObjectMeta {
                    &self.metadata
                }
            }

            impl $crate::Resource for $resource {
                fn kind() -> $crate::Kind {
                    static KIND: ::std::sync::OnceLock<$crate::Kind> = ::std::sync::OnceLock::new();
                    KIND.get_or_init($crate::kube_resource::kind::<Self>)
                        .clone()
                }
            }

            // With `for`, a bound that does not hold leaves the impl unused, and is no error.
            impl $crate::HasStatus for $resource
            where
                for<'a> Self: KubeStatus<Status: ::std::default::Default>,
            {
                type Status = <Self as KubeStatus>::Status;

                fn status_mut(&mut self) -> &mut <Self as $crate::HasStatus>::Status {
                    KubeStatus::status_mut(self).get_or_insert_default()
                }
            }
        };
    };
}

pub fn kind<K: CustomResourceExt + Resource>() -> Kind {
    let definition = serde_json::to_value(K::crd()).unwrap_or_default();
    Kind::from_spec(KindSpec {
        check: Some(|object| decode::<K>(object).map(drop)),
        definition: None,
        ..defined::with_hub(&definition, &definition["spec"]["versions"][0])
    })
}
