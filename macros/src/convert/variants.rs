//! The conversion of an enum. The hub is matched exhaustively, so that a new variant cannot be
//! missed.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::member::{member_down, member_up};
use super::model::Conversion;
use crate::input::runtime;

pub(super) fn down(conversion: &Conversion, hub: &Path) -> TokenStream {
    let runtime = runtime();
    let mapped = conversion
        .mapped()
        .enumerate()
        .filter(|(place, (_, path))| {
            // Of several names for one variant, the first is written.
            !conversion
                .mapped()
                .take(*place)
                .any(|(_, earlier)| earlier.names() == path.names())
        });
    let mapped = mapped.map(|(_, (member, path))| {
        let (name, converted) = (member.name, member_down(member, quote!(value)));
        match member.ty {
            Some(_) => quote!(#hub::#path(value) => Self::#name(#converted)),
            None => quote!(#hub::#path => Self::#name),
        }
    });
    let lacking = conversion.lacks().map(|lack| {
        let (path, name) = (&lack.path, lack.path.dotted());
        match &lack.value {
            Some(value) => quote!(#hub::#path { .. } => #value),
            None => quote!(#hub::#path { .. } => return #runtime::no_counterpart(#name)),
        }
    });
    // The compiler reports a missed variant where the matched value stands.
    let matched = syn::Ident::new("hub", proc_macro2::Span::call_site().located_at(hub.span()));
    quote_spanned!(hub.span()=> match #matched { #(#mapped,)* #(#lacking,)* })
}

pub(super) fn up(conversion: &Conversion, hub: &Path) -> TokenStream {
    let runtime = runtime();
    let arms = conversion.members.iter().map(|member| {
        let (name, text) = (member.name, &member.json_name);
        match (&member.target, member.ty) {
            (None, _) => quote!(Self::#name { .. } => return #runtime::no_counterpart(#text)),
            (Some(path), None) => quote!(Self::#name => #hub::#path),
            (Some(path), Some(_)) => {
                let converted = member_up(member, quote!(value), quote!(previous));
                quote!(Self::#name(value) => {
                    let previous = match previous {
                        ::core::option::Option::Some(#hub::#path(previous)) => ::core::option::Option::Some(previous),
                        _ => ::core::option::Option::None,
                    };
                    #hub::#path(#converted)
                })
            }
        }
    });
    quote!(match old { #(#arms),* })
}
