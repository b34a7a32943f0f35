//! Declares the parts of the built-in kinds, which all follow the same rules of encoding.

/// Whether a field is left out of the JSON.
pub(crate) fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads a list without spare capacity: caches keep these objects by the hundred thousand.
pub(crate) fn tight_list<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de>,
{
    let mut list: Vec<T> =
        <Option<_> as serde::Deserialize>::deserialize(deserializer)?.unwrap_or_default();
    list.shrink_to_fit();
    Ok(list)
}

/// Declares structs that stand for v1 types, each named after `as` for its schema.
///
/// A field with `= default` is always written; any other is left out while it is empty. Each struct gains a field
/// `rest` for what it does not model.
macro_rules! parts {
    ($($(#[$meta:meta])* pub struct $name:ident as $v1:literal { $($fields:tt)* })*) => {$(
        $crate::model::declare::parts!(@fields [$(#[$meta])* $name] [] [] $($fields)*);

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                $v1.into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $crate::model::declare::v1_schema($v1)
            }
        }
    )*};
    (@fields $head:tt [$($done:tt)*] [$($defaults:tt)*] $(#[$meta:meta])* $field:ident: Vec<$item:ty>, $($more:tt)*) => {
        $crate::model::declare::parts!(@fields $head [$($done)*
            $(#[$meta])*
            #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "crate::model::declare::tight_list")]
            pub $field: Vec<$item>,
        ] [$($defaults)* $field: Vec::new(),] $($more)*);
    };
    (@fields $head:tt [$($done:tt)*] [$($defaults:tt)*] $(#[$meta:meta])* $field:ident: $type:ty, $($more:tt)*) => {
        $crate::model::declare::parts!(@fields $head [$($done)*
            $(#[$meta])*
            #[serde(skip_serializing_if = "crate::model::declare::is_unset")]
            pub $field: $type,
        ] [$($defaults)* $field: Default::default(),] $($more)*);
    };
    (@fields $head:tt [$($done:tt)*] [$($defaults:tt)*]
        $(#[$meta:meta])* $field:ident: $type:ty = $default:expr, $($more:tt)*
    ) => {
        $crate::model::declare::parts!(
            @fields $head [$($done)* $(#[$meta])* pub $field: $type,] [$($defaults)* $field: $default,] $($more)*
        );
    };
    (@fields [$(#[$meta:meta])* $name:ident] [$($fields:tt)*] [$($defaults:tt)*]) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $($fields)*
            /// The other fields. More may be modelled later, so end a literal with `..Default::default()`.
            #[serde(flatten)]
            pub rest: trimtab::resource::Rest,
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($defaults)* rest: Default::default() }
            }
        }
    };
}

pub(crate) fn v1_schema(name: &str) -> schemars::Schema {
    let mut schema =
        schemars::json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    if !name.is_empty() {
        schema.insert("x-trimtab-v1-type".to_owned(), name.into());
    }
    schema
}

/// Declares enums that are written as one word. Each gains a variant `Other` for the words that it does not know.
macro_rules! words {
    ($($(#[$meta:meta])* pub enum $name:ident { $($(#[$each:meta])* $variant:ident = $text:literal,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(schemars::JsonSchema)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$each])* #[serde(rename = $text)] $variant,)*
            /// A word of a newer Kubernetes. A later release may give it a variant, so compare it by `as_str`.
            #[serde(skip)]
            Other(trimtab::resource::UnknownWord),
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                let word = trimtab::resource::UnknownWord::read(deserializer, stringify!($name), &[$($text),*])?;
                Ok(word.map_or_else(Self::Other, |place| [$(Self::$variant),*][place]))
            }
        }

        impl $name {
            /// The word in JSON.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other(word) => word.as_str(),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    )*};
}

pub(crate) use parts;
pub(crate) use words;
