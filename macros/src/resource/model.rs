//! What the input says of a kind.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::{DeriveInput, Field, LitStr};

use super::attributes::ResourceOptions;
use crate::data::Conventions;
use crate::field_path::AnyPath;
use crate::input::{Errors, Options, named_fields, type_name};
use crate::names;

pub(super) struct Resource<'a> {
    pub(super) input: &'a DeriveInput,
    pub(super) options: Options<ResourceOptions>,
    /// With the attributes of their wire form; `None` if the input is no struct with named fields.
    pub(super) fields: Option<Vec<Field>>,
    /// Attributes for the wire form's schema.
    pub(super) markers: TokenStream,
    /// The functions that give the fields' defaults.
    pub(super) functions: TokenStream,
}

fn is_as_read(field: &Field) -> bool {
    type_name(&field.ty).is_some_and(|name| name == "AsRead")
}

impl<'a> Resource<'a> {
    pub(super) fn read(input: &'a DeriveInput, errors: &mut Errors) -> Self {
        let options = errors.read("resource", &input.attrs);
        let mut conventions = Conventions::new(&input.ident, false);
        let fields = named_fields(input, "Resource", errors).map(|fields| {
            let mut fields: Vec<_> = fields.into_iter().map(|(_, field)| field.clone()).collect();
            for field in fields.iter_mut().filter(|field| is_as_read(field)) {
                field.attrs.push(syn::parse_quote!(#[serde(skip)]));
            }
            conventions.apply_all(&mut fields, errors);
            fields
        });
        let (markers, functions) = conventions.finish();
        Self {
            input,
            options,
            fields,
            markers,
            functions,
        }
    }

    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.fields
            .iter()
            .flatten()
            .find(|field| field.ident.as_ref().is_some_and(|ident| ident == name))
    }

    pub(super) fn as_read(&self) -> Option<&syn::Ident> {
        self.fields
            .iter()
            .flatten()
            .find(|field| is_as_read(field))?
            .ident
            .as_ref()
    }

    pub(super) fn has_status(&self) -> bool {
        self.options
            .status
            .unwrap_or(self.field("status").is_some())
    }

    pub(super) fn group(&self) -> String {
        self.options
            .group
            .as_ref()
            .map(LitStr::value)
            .unwrap_or_default()
    }

    pub(super) fn version(&self) -> String {
        self.options
            .version
            .as_ref()
            .map(LitStr::value)
            .unwrap_or_default()
    }

    pub(super) fn api_version(&self) -> String {
        match self.group().as_str() {
            "" => self.version(),
            group => format!("{group}/{}", self.version()),
        }
    }

    pub(super) fn kind(&self) -> String {
        self.options
            .kind
            .as_ref()
            .map_or_else(|| self.input.ident.unraw().to_string(), LitStr::value)
    }

    pub(super) fn plural(&self) -> String {
        self.options
            .plural
            .as_ref()
            .map_or_else(|| names::plural(&self.kind()), LitStr::value)
    }

    pub(super) fn selectable(&self) -> impl Iterator<Item = &AnyPath> {
        self.options.selectable.iter().flat_map(|list| &list.0)
    }
}
