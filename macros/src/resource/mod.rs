//! `derive(Resource)`.

mod attributes;
mod check;
mod expand;
mod fallback;
mod model;
mod wire;

use proc_macro2::TokenStream;
use syn::DeriveInput;

use crate::input::Errors;

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let model = model::Resource::read(input, &mut errors);
    check::all(&model, &mut errors);
    let expansion = match model.field("metadata") {
        Some(metadata) if input.generics.params.is_empty() => expand::all(&model, &metadata.ty),
        _ => fallback::stubs(&model),
    };
    errors.before(expansion)
}
