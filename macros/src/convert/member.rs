//! The conversion of one field or variant.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

use super::model::Member;
use crate::input::runtime;

/// One member's value, from a reference to the hub's.
pub(super) fn member_down(member: &Member, value: impl ToTokens) -> TokenStream {
    let (runtime, ty, json_name) = (runtime(), member.ty, &member.json_name);
    let converted = match &member.options.with {
        Some(with) => quote_spanned!(with.span()=> #with::down(#value)),
        None => {
            quote_spanned!(member.name.span()=> #runtime::pair::<#ty, _>(::core::option::Option::Some(#value)).down(#value))
        }
    };
    quote!(#runtime::at(#json_name, #converted)?)
}

/// The hub's value, from one member's and an `Option` of a reference to the previous one.
pub(super) fn member_up(
    member: &Member,
    value: impl ToTokens,
    previous: impl ToTokens,
) -> TokenStream {
    let (runtime, ty, json_name) = (runtime(), member.ty, &member.json_name);
    let converted = match &member.options.with {
        Some(with) => {
            // Spelled out so that a `&Vec<T>` may become a `&[T]`.
            let previous = quote!(match #previous {
                ::core::option::Option::Some(previous) => ::core::option::Option::Some(previous),
                ::core::option::Option::None => ::core::option::Option::None,
            });
            quote_spanned!(with.span()=> #with::up(#value, #previous))
        }
        None => {
            quote_spanned!(member.name.span()=> #runtime::pair::<#ty, _>(#previous).up(#value, #previous))
        }
    };
    quote!(#runtime::at(#json_name, #converted)?)
}
