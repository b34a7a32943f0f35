//! `field_selector!`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Token, Type};

use crate::field_path::FieldPath;
use crate::input::runtime;

pub(crate) struct Input {
    kind: Type,
    terms: Punctuated<Term, Token![,]>,
}

struct Term {
    path: FieldPath,
    equal: bool,
    value: Expr,
}

impl Parse for Input {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let kind = input.parse()?;
        input.parse::<Token![,]>()?;
        Ok(Self {
            kind,
            terms: Punctuated::parse_terminated(input)?,
        })
    }
}

impl Parse for Term {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let path = input.parse()?;
        let equal = input.parse::<Option<Token![==]>>()?.is_some();
        if !equal && input.parse::<Option<Token![!=]>>()?.is_none() {
            return Err(input.error("a field selector compares with `==` or `!=`"));
        }
        Ok(Self {
            path,
            equal,
            value: input.parse()?,
        })
    }
}

pub(crate) fn expand(Input { kind, terms }: &Input) -> TokenStream {
    let runtime = runtime();
    let terms = terms.iter().map(|Term { path, equal, value }| {
        let (getter, dotted) = (path.getter(kind), path.dotted());
        let refusal = format!("add `selectable({dotted})` to the `#[resource(..)]` of this kind to select by it");
        let place = quote_spanned!(path.span()=> #runtime::selectable_place::<#kind>(#dotted).expect(#refusal));
        quote_spanned!(value.span()=> #runtime::term(#getter, { const PLACE: usize = #place; PLACE }, #equal, &(#value)))
    });
    quote!(#runtime::field_selector([#(#terms),*]))
}
