//! Impls for a type that cannot be a resource, so that its one mistake is not reported again at
//! each use.

use proc_macro2::TokenStream;
use quote::quote;

use super::model::Resource;
use crate::input::{inside_option, runtime};

pub(super) fn stubs(resource: &Resource) -> TokenStream {
    let (name, runtime) = (&resource.input.ident, runtime());
    let (parameters, arguments, bounds) = resource.input.generics.split_for_impl();
    let mut reading = resource.input.generics.clone();
    reading.params.insert(0, syn::parse_quote!('de));
    let reading = reading.split_for_impl().0;
    let sendable = quote!(where for<'deferred> Self: ::core::clone::Clone + ::core::marker::Send + ::core::marker::Sync + 'static);
    let status = resource
        .field("status")
        .map(|field| inside_option(&field.ty).unwrap_or(&field.ty))
        .into_iter();
    quote! {
        impl #parameters #runtime::serde::Serialize for #name #arguments #bounds {
            fn serialize<S: #runtime::serde::Serializer>(&self, _: S) -> ::core::result::Result<S::Ok, S::Error> {
                ::core::unreachable!()
            }
        }
        impl #reading #runtime::serde::Deserialize<'de> for #name #arguments #bounds {
            fn deserialize<D: #runtime::serde::Deserializer<'de>>(_: D) -> ::core::result::Result<Self, D::Error> {
                ::core::unreachable!()
            }
        }
        impl #parameters ::trimtab::Object for #name #arguments #sendable {
            type Meta = ::trimtab::ObjectMeta;
            fn meta(&self) -> &::trimtab::ObjectMeta { ::core::unreachable!() }
        }
        impl #parameters ::trimtab::Resource for #name #arguments #sendable {
            fn kind() -> ::trimtab::Kind { ::core::unreachable!() }
        }
        #(impl #parameters ::trimtab::HasStatus for #name #arguments #sendable {
            type Status = #status;
            fn status_mut(&mut self) -> &mut #status { ::core::unreachable!() }
        })*
    }
}
