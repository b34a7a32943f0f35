//! `#[field(..)]`, `rule(..)`, and what a `#[serde(..)]` already says.

use darling::FromMeta;
use darling::ast::NestedMeta;
use darling::util::{Flag, Override};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Expr, ExprPath, Ident, Lit, LitInt, LitStr, Meta};

use crate::input::{List, Verbatim, error_at};

#[derive(Default, FromMeta)]
pub(super) struct FieldOptions {
    pub(super) default: Option<Override<Verbatim>>,
    pub(super) required: Flag,
    pub(super) min: Option<Expr>,
    pub(super) max: Option<Expr>,
    pub(super) min_length: Option<LitInt>,
    pub(super) max_length: Option<LitInt>,
    pub(super) pattern: Option<LitStr>,
    pub(super) immutable: Flag,
    #[darling(multiple)]
    pub(super) rule: Vec<Rule>,
    pub(super) keys: Option<List<Ident>>,
    pub(super) set: Flag,
    pub(super) atomic: Flag,
}

/// `rule("CEL", message = "..")`.
#[derive(Clone)]
pub(crate) struct Rule {
    expression: String,
    message: Option<String>,
}

impl Rule {
    pub(super) fn immutable() -> Self {
        Self {
            expression: "self == oldSelf".to_owned(),
            message: Some("cannot be changed".to_owned()),
        }
    }
}

impl FromMeta for Rule {
    fn from_meta(meta: &Meta) -> darling::Result<Self> {
        #[derive(FromMeta)]
        struct Rest {
            message: Option<String>,
        }
        let items = match meta {
            Meta::List(list) => NestedMeta::parse_meta_list(list.tokens.clone())?,
            _ => Vec::new(),
        };
        match items.split_first() {
            Some((NestedMeta::Lit(Lit::Str(text)), rest)) if !text.value().trim().is_empty() => {
                Ok(Self {
                    expression: text.value(),
                    message: Rest::from_list(rest)?.message,
                })
            }
            _ => Err(error_at(
                meta,
                r#"a rule starts with its CEL: `rule("self.min <= self.max", message = "..")`"#,
            )),
        }
    }
}

/// Puts rules in the schema of a type or a field.
pub(crate) fn rules_attribute(rules: &[Rule]) -> TokenStream {
    if rules.is_empty() {
        return TokenStream::new();
    }
    let rules = rules.iter().map(
        |Rule {
             expression,
             message,
         }| {
            let message = message.iter();
            quote!({ "rule": #expression #(, "message": #message)* })
        },
    );
    quote!(#[schemars(extend("x-kubernetes-validations" = [#(#rules),*]))])
}

/// The options in the `#[serde(..)]` attributes of something. Serde reports those that are
/// malformed.
pub(crate) struct Serde(Vec<Meta>);

impl Serde {
    pub(crate) fn of(attributes: &[Attribute]) -> Self {
        let lists = attributes
            .iter()
            .filter(|attribute| attribute.path().is_ident("serde"));
        let items = lists.filter_map(|list| {
            NestedMeta::parse_meta_list(list.meta.require_list().ok()?.tokens.clone()).ok()
        });
        let metas = items.flatten().filter_map(|item| {
            if let NestedMeta::Meta(meta) = item {
                Some(meta)
            } else {
                None
            }
        });
        Self(metas.collect())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|meta| meta.path().is_ident(name))
    }

    pub(crate) fn text(&self, name: &str) -> Option<LitStr> {
        LitStr::from_meta(self.0.iter().find(|meta| meta.path().is_ident(name))?).ok()
    }

    pub(super) fn default_function(&self) -> Option<ExprPath> {
        self.text("default")?.parse().ok()
    }
}
