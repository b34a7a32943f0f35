//! `#[data(open)]`: an enum of words that also reads those that it has no variant for.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Ident, Variant, parse_quote};

use super::{Serde, crate_attributes, written_derives};
use crate::input::{Errors, runtime};

const DERIVES: [&str; 9] = [
    "Clone",
    "Copy",
    "Debug",
    "Default",
    "PartialEq",
    "Eq",
    "PartialOrd",
    "Ord",
    "Hash",
];

pub(super) fn rewrite(
    option: &Ident,
    mut item: DeriveInput,
    rules: TokenStream,
    errors: &mut Errors,
) -> TokenStream {
    let is_word = |variant: &Variant| variant.fields.is_empty() && variant.ident != "Other";
    let data = match &mut item.data {
        Data::Enum(data) if !data.variants.is_empty() && data.variants.iter().all(is_word) => data,
        _ => {
            errors.at(
                option,
                "`open` is for an enum whose variants have no fields, and none of which is `Other`",
            );
            return item.into_token_stream();
        }
    };
    if Serde::of(&item.attrs).has("rename_all") {
        errors.at(
            option,
            r#"an open enum takes its words from `#[serde(rename = "..")]` on each variant"#,
        );
    }
    let (variants, words): (Vec<_>, Vec<_>) = data
        .variants
        .iter()
        .map(|variant| (variant.ident.clone(), word(variant)))
        .unzip();
    let has_default = data
        .variants
        .iter()
        .flat_map(|variant| &variant.attrs)
        .any(|attribute| attribute.path().is_ident("default"));
    if let Some(first) = data.variants.first_mut().filter(|_| !has_default) {
        first.attrs.push(parse_quote!(#[default]));
    }
    data.variants.push(parse_quote! {
        /// A word that has no variant.
        #[serde(skip)]
        Other(::trimtab::resource::UnknownWord)
    });
    let written = written_derives(&item.attrs);
    let derives = DERIVES
        .into_iter()
        .filter(|name| !written.iter().any(|other| other == name))
        .map(|name| Ident::new(name, proc_macro2::Span::call_site()));
    let (name, runtime, crates) = (&item.ident, runtime(), crate_attributes());
    quote! {
        #[derive(#(#derives,)* #runtime::schemars::JsonSchema)]
        // The words are given.
        #[allow(clippy::enum_variant_names)]
        #crates #rules
        #item

        #[allow(dead_code)]
        impl #name {
            /// The word in JSON.
            pub fn as_str(self) -> &'static str {
                match self {
                    #(Self::#variants => #words,)*
                    Self::Other(word) => word.as_str(),
                }
            }
        }

        #[automatically_derived]
        impl ::core::fmt::Display for #name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.pad(self.as_str())
            }
        }

        #[automatically_derived]
        impl #runtime::serde::Serialize for #name {
            fn serialize<S: #runtime::serde::Serializer>(&self, serializer: S) -> ::core::result::Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        #[automatically_derived]
        impl<'de> #runtime::serde::Deserialize<'de> for #name {
            fn deserialize<D: #runtime::serde::Deserializer<'de>>(from: D) -> ::core::result::Result<Self, D::Error> {
                let word = ::trimtab::resource::UnknownWord::read(from, ::core::any::type_name::<Self>(), &[#(#words),*])?;
                ::core::result::Result::Ok(word.map_or_else(Self::Other, |place| [#(Self::#variants),*][place]))
            }
        }
    }
}

fn word(variant: &Variant) -> String {
    Serde::of(&variant.attrs)
        .text("rename")
        .map_or_else(|| variant.ident.unraw().to_string(), |text| text.value())
}
