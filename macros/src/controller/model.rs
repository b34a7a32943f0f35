//! What the input says of a controller.

use syn::ext::IdentExt;
use syn::{DeriveInput, Ident, LitStr, Type};

use super::attributes::{ControllerOptions, FieldOptions};
use crate::input::{Errors, Options, named_fields};
use crate::names;

pub(super) struct Controller<'a> {
    pub(super) input: &'a DeriveInput,
    pub(super) options: Options<ControllerOptions>,
    /// `None` if the input is no struct with named fields.
    pub(super) fields: Option<Vec<Field<'a>>>,
}

pub(super) struct Field<'a> {
    pub(super) name: &'a Ident,
    pub(super) ty: &'a Type,
    pub(super) options: Options<FieldOptions>,
}

impl<'a> Controller<'a> {
    pub(super) fn read(input: &'a DeriveInput, errors: &mut Errors) -> Self {
        let options = errors.read("controller", &input.attrs);
        let fields = named_fields(input, "Controller", errors).map(|fields| {
            let read = |(name, field): (_, &'a syn::Field)| Field {
                name,
                ty: &field.ty,
                options: errors.read("controller", &field.attrs),
            };
            fields.into_iter().map(read).collect()
        });
        Self {
            input,
            options,
            fields,
        }
    }

    pub(super) fn name(&self) -> String {
        self.options.name.as_ref().map_or_else(
            || names::kebab_case(&self.input.ident.unraw().to_string()),
            LitStr::value,
        )
    }
}

impl Field<'_> {
    /// Whether the runtime builds it from its type.
    pub(super) fn is_capability(&self) -> bool {
        self.options.written("given").is_none() && self.options.written("default").is_none()
    }
}
