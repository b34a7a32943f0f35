//! Paths to fields, such as `status?.ready`.

use darling::FromMeta;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Ident, LitStr, Token};

use crate::input::{mistake, runtime};

const EXPECTED: &str = "expected a path of fields, such as `spec.replicas`, with `?` after each `Option` on the way";

/// A path of Rust fields. It has at least one step.
#[derive(Clone)]
pub(crate) struct FieldPath {
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) name: Ident,
    pub(crate) optional: Option<Token![?]>,
}

impl FieldPath {
    pub(crate) fn names(&self) -> Vec<String> {
        self.steps.iter().map(|step| step.name.unraw().to_string()).collect()
    }

    pub(crate) fn dotted(&self) -> String {
        self.names().join(".")
    }

    /// A closure from `&root` to an `Option` of a reference to the field.
    pub(crate) fn getter(&self, root: impl ToTokens) -> TokenStream {
        let steps = self.steps.iter().map(|Step { name, optional }| match optional {
            Some(mark) => quote_spanned!(mark.span=> .#name.as_ref()?),
            None => quote!(.#name),
        });
        let runtime = runtime();
        quote!(#runtime::getter::<#root, _>(|object| ::core::option::Option::Some(&object #(#steps)*)))
    }
}

impl Parse for FieldPath {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut steps = Vec::new();
        loop {
            let name = input.parse().map_err(|error| syn::Error::new(error.span(), EXPECTED))?;
            steps.push(Step { name, optional: input.parse()? });
            if input.parse::<Option<Token![.]>>()?.is_none() {
                return Ok(Self { steps });
            }
        }
    }
}

impl FromMeta for FieldPath {
    fn from_expr(expr: &Expr) -> darling::Result<Self> {
        syn::parse2(expr.to_token_stream()).map_err(|_| mistake(expr, EXPECTED))
    }
}

impl ToTokens for FieldPath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let steps = self.steps.iter().map(|Step { name, optional }| quote!(#name #optional));
        tokens.extend(quote!(#(#steps).*));
    }
}

/// A path of Rust fields, or in quotes one of JSON fields, for what the type does not model.
#[derive(Clone)]
pub(crate) enum AnyPath {
    Rust(FieldPath),
    Json(LitStr),
}

impl AnyPath {
    pub(crate) fn dotted(&self) -> String {
        match self {
            Self::Rust(path) => path.dotted(),
            Self::Json(text) => text.value().trim_start_matches('.').to_owned(),
        }
    }

    /// The runtime's form of it, with code that compiles only if the fields exist.
    pub(crate) fn checked(&self, root: &Ident) -> TokenStream {
        let runtime = runtime();
        match self {
            Self::Rust(path) => {
                let (getter, names) = (path.getter(root), path.names());
                quote!({ let _ = #getter; #runtime::Path::Rust(&[#(#names),*]) })
            }
            Self::Json(_) => {
                let text = self.dotted();
                quote!(#runtime::Path::Json(#text))
            }
        }
    }
}

impl Parse for AnyPath {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        if input.peek(LitStr) { input.parse().map(Self::Json) } else { input.parse().map(Self::Rust) }
    }
}

impl FromMeta for AnyPath {
    fn from_expr(expr: &Expr) -> darling::Result<Self> {
        syn::parse2(expr.to_token_stream()).map_err(|_| mistake(expr, EXPECTED))
    }
}

impl ToTokens for AnyPath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Rust(path) => path.to_tokens(tokens),
            Self::Json(text) => text.to_tokens(tokens),
        }
    }
}
