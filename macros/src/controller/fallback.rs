//! An impl for a type that cannot be a controller, so that its `Handle` does not fail too.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Path};

use crate::input::runtime;

pub(super) fn stub(input: &DeriveInput, resource: &Path) -> TokenStream {
    let (name, runtime) = (&input.ident, runtime());
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    quote! {
        impl #parameters ::trimtab::Controller for #name #arguments #bounds {
            type Resource = #resource;
            fn spec() -> #runtime::ControllerSpec { ::core::unreachable!() }
            fn wire(_: &mut #runtime::Wiring<'_, #resource>) -> ::trimtab::Result<Self> { ::core::unreachable!() }
        }
    }
}
