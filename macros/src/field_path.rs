//! Paths to fields, such as `status?.ready`.

use darling::FromMeta;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Expr, Ident, LitStr, Token};

use crate::input::runtime;

const EXPECTED: &str =
    "expected a path of fields, such as `spec.replicas`, with `?` after each `Option` on the way";

/// A path of Rust fields. Without steps, it leads to the value itself.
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
        self.steps
            .iter()
            .map(|step| step.name.unraw().to_string())
            .collect()
    }

    pub(crate) fn dotted(&self) -> String {
        self.names().join(".")
    }

    pub(crate) fn starts_with(&self, other: &Self) -> bool {
        self.names().starts_with(&other.names())
    }

    pub(crate) fn prefix(&self, length: usize) -> Self {
        Self {
            steps: self.steps.iter().take(length).cloned().collect(),
        }
    }

    /// A closure from `&root` to an `Option` of a reference to the field.
    pub(crate) fn getter(&self, root: impl ToTokens) -> TokenStream {
        let steps = self
            .steps
            .iter()
            .map(|Step { name, optional }| match optional {
                Some(mark) => quote_spanned!(mark.span=> .#name.as_ref()?),
                None => quote!(.#name),
            });
        let runtime = runtime();
        quote!(#runtime::getter::<#root, _>(|object| ::core::option::Option::Some(&(*object) #(#steps)*)))
    }
}

impl Parse for FieldPath {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut steps = Vec::new();
        loop {
            let name = input
                .parse()
                .map_err(|error| syn::Error::new(error.span(), EXPECTED))?;
            let optional: Option<Token![?]> = input.parse()?;
            steps.push(Step { name, optional });
            if input.parse::<Option<Token![.]>>()?.is_none() {
                let Some(mark) = optional else {
                    return Ok(Self { steps });
                };
                return Err(syn::Error::new(
                    mark.span,
                    "`?` leads into an `Option`: remove it from the last field",
                ));
            }
        }
    }
}

impl FromMeta for FieldPath {
    fn from_expr(expr: &Expr) -> darling::Result<Self> {
        parse_whole(expr)
    }
}

impl ToTokens for FieldPath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let steps = self
            .steps
            .iter()
            .map(|Step { name, optional }| quote!(#name #optional));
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
        if input.peek(LitStr) {
            input.parse().map(Self::Json)
        } else {
            input.parse().map(Self::Rust)
        }
    }
}

impl FromMeta for AnyPath {
    fn from_expr(expr: &Expr) -> darling::Result<Self> {
        parse_whole(expr)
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

fn parse_whole<T: Parse>(expr: &Expr) -> darling::Result<T> {
    let whole = |input: ParseStream| {
        let parsed = input.parse()?;
        if input.is_empty() {
            Ok(parsed)
        } else {
            Err(input.error(EXPECTED))
        }
    };
    Ok(whole.parse2(expr.to_token_stream())?)
}
