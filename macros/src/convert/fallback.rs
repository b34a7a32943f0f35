//! Impls for a conversion with mistakes, so that the types around it do not fail too.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Path;

use super::expand;
use super::model::Conversion;

pub(super) fn stubs(conversion: &Conversion, hub: &Path) -> TokenStream {
    let name = &conversion.input.ident;
    let (parameters, arguments, bounds) = conversion.input.generics.split_for_impl();
    let is_plain_struct = conversion.input.generics.params.is_empty() && !conversion.is_enum();
    let version = expand::version(conversion, hub).filter(|_| is_plain_struct);
    quote! {
        impl #parameters ::trimtab::convert::FromHub<#hub> for #name #arguments #bounds {
            fn down(_: &#hub) -> ::trimtab::Result<Self> { ::core::unreachable!() }
        }
        impl #parameters ::trimtab::convert::Convert<#hub> for #name #arguments #bounds {
            fn up(self, _: ::core::option::Option<&#hub>) -> ::trimtab::Result<#hub> { ::core::unreachable!() }
        }
        #version
    }
}
