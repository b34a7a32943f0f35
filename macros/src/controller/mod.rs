//! `derive(Controller)`.

mod attributes;
mod check;
mod expand;
mod fallback;
mod model;

use proc_macro2::TokenStream;
use syn::DeriveInput;

use crate::input::Errors;

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let model = model::Controller::read(input, &mut errors);
    check::all(&model, &mut errors);
    let expansion = match (&model.options.resource, &model.fields) {
        (Some(resource), Some(fields)) => expand::all(&model, resource, fields),
        (Some(resource), None) => fallback::stub(input, resource),
        (None, _) => TokenStream::new(),
    };
    errors.before(expansion)
}
