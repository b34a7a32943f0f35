//! The traits of typed objects.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Key, Kind, Meta, OwnerReference};

/// Something with metadata that is read and written as JSON.
pub trait Object: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    /// The type of its metadata.
    type Meta: Meta;

    #[doc(hidden)]
    const METADATA_ONLY: bool = false;

    /// Its metadata.
    fn meta(&self) -> &Self::Meta;

    /// Its name.
    fn name(&self) -> &str {
        self.meta().name()
    }

    /// Its namespace, or `""`.
    fn namespace(&self) -> &str {
        self.meta().namespace()
    }

    /// Its uid.
    fn uid(&self) -> &str {
        self.meta().uid()
    }

    /// Its namespace and name.
    fn key(&self) -> Key {
        Key::new(self.namespace(), self.name())
    }

    /// The value of a label.
    fn label(&self, key: &str) -> Option<&str> {
        self.meta().labels().get(key).map(String::as_str)
    }

    /// The value of an annotation.
    fn annotation(&self, key: &str) -> Option<&str> {
        self.meta().annotations().get(key).map(String::as_str)
    }
}

/// An object whose kind is known from its type. Derive it.
pub trait Resource: Object {
    /// Its kind.
    fn kind() -> Kind;

    /// The reference by which a child names this object as its controller.
    fn owner_reference(&self) -> OwnerReference {
        let kind = Self::kind();
        OwnerReference {
            api_version: kind.api_version().to_owned(),
            kind: kind.name().to_owned(),
            name: self.name().to_owned(),
            uid: self.uid().to_owned(),
            controller: true,
            block_owner_deletion: true,
        }
    }
}

/// A resource with a status subresource. `derive(Resource)` implements it for a struct with a `status` field.
pub trait HasStatus: Resource {
    /// The type of its status, without the `Option` if the field has one.
    type Status;

    /// Its status, made from the default if it is absent.
    fn status_mut(&mut self) -> &mut Self::Status;
}
