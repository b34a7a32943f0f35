//! Reads a macro's input so that one mistake hides no other.

use std::fmt::Display;

use darling::FromMeta;
use darling::ast::NestedMeta;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::Parse;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Expr, ExprLit, Field, Fields, Ident, Lit, Meta, Token};

/// Gathers the errors of one run.
#[derive(Default)]
pub(crate) struct Errors(Vec<darling::Error>);

impl Errors {
    pub(crate) fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(error_at(tokens, message));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn handle<T>(&mut self, result: darling::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    /// Puts them before the expansion, which is there even then so that its users do not fail too.
    pub(crate) fn before(self, expansion: TokenStream) -> TokenStream {
        let errors = self.0.into_iter().map(darling::Error::write_errors);
        quote!(#(#errors)* #expansion)
    }

    /// Reads all attributes of one name.
    pub(crate) fn read<T: FromMeta + Default>(
        &mut self,
        name: &str,
        attributes: &[Attribute],
    ) -> Options<T> {
        let mut lists = Vec::new();
        for attribute in attributes
            .iter()
            .filter(|attribute| attribute.path().is_ident(name))
        {
            match &attribute.meta {
                Meta::List(list) => lists.push(list.tokens.clone()),
                other => self.at(
                    other,
                    format!("write the options in parentheses: `#[{name}(..)]`"),
                ),
            }
        }
        self.read_lists(lists)
    }

    /// Takes options one at a time, so that the sound ones still reach the later checks.
    pub(crate) fn read_lists<T: FromMeta + Default>(
        &mut self,
        lists: Vec<TokenStream>,
    ) -> Options<T> {
        let mut options = Options {
            value: T::default(),
            names: Vec::new(),
            malformed: Vec::new(),
            unreadable: false,
        };
        let mut sound = Vec::new();
        for list in lists {
            let items = self.handle(NestedMeta::parse_meta_list(list).map_err(Into::into));
            options.unreadable |= items.is_none();
            for item in items.unwrap_or_default() {
                let name = if let NestedMeta::Meta(meta) = &item {
                    meta.path().get_ident().cloned()
                } else {
                    None
                };
                options.names.extend(name.clone());
                sound.push(item.clone());
                if let Some(value) =
                    self.handle(T::from_list(&sound).map_err(|error| error.with_span(&item)))
                {
                    options.value = value;
                } else {
                    sound.pop();
                    options.malformed.extend(name);
                }
            }
        }
        options
    }
}

/// The sound options of an attribute, and the names of all that were written.
pub(crate) struct Options<T> {
    value: T,
    names: Vec<Ident>,
    malformed: Vec<Ident>,
    unreadable: bool,
}

impl<T> Options<T> {
    /// The name of an option as it was written, to point at.
    pub(crate) fn written(&self, name: &str) -> Option<&Ident> {
        self.names.iter().find(|written| *written == name)
    }

    pub(crate) fn is_malformed(&self, name: &str) -> bool {
        self.unreadable || self.malformed.iter().any(|malformed| malformed == name)
    }

    /// Whether an option is surely missing, and not just malformed.
    pub(crate) fn lacks(&self, name: &str) -> bool {
        !self.unreadable && self.written(name).is_none()
    }
}

impl<T> std::ops::Deref for Options<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

pub(crate) fn error_at(tokens: impl ToTokens, message: impl Display) -> darling::Error {
    syn::Error::new_spanned(tokens, message).into()
}

/// An option that lists things in parentheses, such as `also(a::B, c::D)`.
pub(crate) struct List<T>(pub(crate) Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Parse> FromMeta for List<T> {
    fn from_meta(meta: &Meta) -> darling::Result<Self> {
        let Meta::List(list) = meta else {
            let name = meta.path().to_token_stream();
            return Err(error_at(
                meta,
                format!("write the items in parentheses: `{name}(..)`"),
            ));
        };
        Ok(Self(
            list.parse_args_with(Punctuated::<T, Token![,]>::parse_terminated)?
                .into_iter()
                .collect(),
        ))
    }
}

/// An expression as written. Darling's own would read the inside of a string as code.
#[derive(Clone)]
pub(crate) struct Verbatim(pub(crate) Expr);

impl Verbatim {
    pub(crate) fn text(&self) -> Option<&syn::LitStr> {
        if let Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) = &self.0
        {
            Some(text)
        } else {
            None
        }
    }
}

impl FromMeta for Verbatim {
    fn from_expr(expr: &Expr) -> darling::Result<Self> {
        Ok(Self(expr.clone()))
    }
}

impl ToTokens for Verbatim {
    /// A string literal becomes whichever text type is wanted.
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let value = &self.0;
        tokens.extend(if self.text().is_some() {
            quote!(::core::convert::From::from(#value))
        } else {
            quote!(#value)
        });
    }
}

/// The fields of a struct, each with its name; an error for any other shape.
pub(crate) fn named_fields<'a>(
    input: &'a DeriveInput,
    derive: &str,
    errors: &mut Errors,
) -> Option<Vec<(&'a Ident, &'a Field)>> {
    match &input.data {
        Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => Some(
            data.fields
                .iter()
                .filter_map(|field| Some((field.ident.as_ref()?, field)))
                .collect(),
        ),
        _ => {
            errors.at(
                &input.ident,
                format!("`{derive}` needs a struct with named fields"),
            );
            None
        }
    }
}

/// The last name of a type's path, such as `Option`.
pub(crate) fn type_name(ty: &syn::Type) -> Option<&Ident> {
    match ty {
        syn::Type::Path(path) => path.path.segments.last().map(|segment| &segment.ident),
        syn::Type::Group(group) => type_name(&group.elem),
        _ => None,
    }
}

/// The `T` of a type that is written `Option<T>`.
pub(crate) fn inside_option(ty: &syn::Type) -> Option<&syn::Type> {
    darling::util::extract_option::from_ref(ty).ok()
}

/// The module that expansions call.
pub(crate) fn runtime() -> TokenStream {
    quote!(::trimtab::__private)
}

/// The code of an `Option`.
pub(crate) fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or(
        quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}

/// The first paragraph of a doc comment.
pub(crate) fn description(attributes: &[Attribute]) -> String {
    let docs = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("doc"));
    let lines: Vec<_> = docs
        .filter_map(|doc| String::from_meta(&doc.meta).ok())
        .collect();
    lines
        .iter()
        .map(|line| line.trim())
        .take_while(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
