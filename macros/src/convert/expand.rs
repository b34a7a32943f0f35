//! The impls of a conversion.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Path;

use super::model::{Conversion, Member};
use super::{fields, variants};
use crate::input::{option, runtime};

pub(super) fn all(conversion: &Conversion, hub: &Path) -> TokenStream {
    let (name, options, runtime) = (&conversion.input.ident, &conversion.options, runtime());
    let down = if conversion.is_enum() {
        variants::down(conversion, hub)
    } else {
        fields::down(conversion, hub)
    };
    let after_down = options.after_down.iter();
    let up = match options.one_way.is_present() {
        true if conversion.is_enum() => TokenStream::new(),
        true => fields::mention_all(conversion, hub),
        false => up_impl(conversion, hub),
    };
    let (own, version) = (own_fields(conversion), version(conversion, hub));
    quote! {
        const _: () = {
            use #runtime::{ByConversion as _, ByFieldDefault as _, NoOwnFields as _};

            #[automatically_derived]
            impl ::trimtab::convert::FromHub<#hub> for #name {
                fn down(hub: &#hub) -> ::trimtab::Result<Self> {
                    let converted = #down;
                    #(let converted = #runtime::amended(converted, #after_down)?;)*
                    ::core::result::Result::Ok(converted)
                }
            }
            #up #own #version
        };
    }
}

fn up_impl(conversion: &Conversion, hub: &Path) -> TokenStream {
    let (name, runtime) = (&conversion.input.ident, runtime());
    let up = if conversion.is_enum() {
        variants::up(conversion, hub)
    } else {
        fields::up(conversion, hub)
    };
    let before_up = conversion.options.before_up.iter();
    quote! {
        #[automatically_derived]
        impl ::trimtab::convert::Convert<#hub> for #name {
            fn up(self, previous: ::core::option::Option<&#hub>) -> ::trimtab::Result<#hub> {
                let old = self;
                #(let old = #runtime::amended(old, #before_up)?;)*
                ::core::result::Result::Ok(#up)
            }
        }
    }
}

/// Says whether the type has, at any depth, a field that the hub lacks.
fn own_fields(conversion: &Conversion) -> TokenStream {
    let (name, runtime) = (&conversion.input.ident, runtime());
    let direct = !conversion.is_enum()
        && conversion
            .members
            .iter()
            .any(|member| member.target.is_none());
    let types = conversion.members.iter().filter_map(|member| member.ty);
    quote! {
        #[automatically_derived]
        impl #runtime::OwnFields for #name {
            const ANY: bool = #direct #(|| #runtime::Probe::<#types>::ANY)*;
        }
    }
}

pub(super) fn version(conversion: &Conversion, hub: &Path) -> Option<TokenStream> {
    let (name, options, runtime) = (&conversion.input.ident, &conversion.options, runtime());
    let version = options.version.as_ref()?;
    let (group, kinds) = (option(options.group.as_ref()), &options.kind);
    let (flat, lenient) = (options.flat.is_present(), options.lenient.is_present());
    let status = conversion
        .member("status")
        .filter(|_| !lenient)
        .map(status_has_no_own_fields);
    Some(quote! {
        #status

        #[automatically_derived]
        impl ::trimtab::convert::Version for #name {
            type Hub = #hub;
            const FACTS: #runtime::VersionFacts =
                #runtime::VersionFacts { group: #group, version: #version, kinds: &[#(#kinds),*], flat: #flat, lenient: #lenient };
        }
    })
}

fn status_has_no_own_fields(status: &Member) -> TokenStream {
    const REFUSAL: &str = "a status cannot have `hub_lacks` fields, since a status write drops the annotation that \
                           keeps them: add them to the hub's status";
    let (runtime, ty, mapped) = (runtime(), status.ty, status.target.is_some());
    quote_spanned! {status.name.span()=>
        const _: () = {
            use #runtime::NoOwnFields as _;
            if !#mapped || #runtime::Probe::<#ty>::ANY {
                ::core::panic!(#REFUSAL);
            }
        };
    }
}
