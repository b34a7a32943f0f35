//! `derive(Convert)`.

mod attributes;
mod check;
mod expand;
mod fallback;
mod fields;
mod member;
mod model;
mod variants;

use proc_macro2::TokenStream;
use syn::DeriveInput;

use crate::input::Errors;

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let model = model::Conversion::read(input, &mut errors);
    check::all(&model, &mut errors);
    let expansion = match &model.options.hub {
        Some(hub) if errors.is_empty() => expand::all(&model, hub),
        Some(hub) => fallback::stubs(&model, hub),
        None => TokenStream::new(),
    };
    errors.before(expansion)
}
