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

use crate::input::Mistakes;

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut mistakes = Mistakes::default();
    let model = model::Conversion::read(input, &mut mistakes);
    check::all(&model, &mut mistakes);
    let expansion = match &model.options.hub {
        Some(hub) if mistakes.is_empty() => expand::all(&model, hub),
        Some(hub) => fallback::stubs(&model, hub),
        None => TokenStream::new(),
    };
    mistakes.before(expansion)
}
