//! The options that the runtime puts into the finished schema, since schemars cannot reach there.

use darling::FromMeta;
use darling::util::Flag;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, LitInt, LitStr};

use super::attributes::{Rule, rules_list};
use crate::input::Verbatim;

/// What `items(..)` takes.
#[derive(Clone, Default, FromMeta)]
pub(crate) struct Constraints {
    pub(super) min: Option<Expr>,
    pub(super) max: Option<Expr>,
    pub(super) min_length: Option<LitInt>,
    pub(super) max_length: Option<LitInt>,
    pub(super) pattern: Option<LitStr>,
    pub(super) format: Option<LitStr>,
    pub(super) nullable: Flag,
    pub(super) atomic: Flag,
    #[darling(multiple)]
    pub(super) rule: Vec<Rule>,
    pub(super) items: Option<Box<Constraints>>,
    pub(super) schema: Option<Verbatim>,
    pub(super) keywords: Option<Verbatim>,
}

impl Constraints {
    pub(crate) fn of_keywords(keywords: Option<Verbatim>) -> Self {
        Self {
            keywords,
            ..Self::default()
        }
    }

    /// Leaves them in the schema of a field or a type.
    pub(crate) fn attribute(&self) -> Option<TokenStream> {
        let entries = self.entries();
        (!entries.is_empty())
            .then(|| quote!(#[schemars(extend("x-trimtab-constraints" = { #(#entries),* }))]))
    }

    fn entries(&self) -> Vec<TokenStream> {
        fn entry(key: &str, value: Option<impl ToTokens>) -> Option<TokenStream> {
            value.map(|value| quote!(#key: #value))
        }
        let items = self.items.as_ref().map(|items| items.entries());
        let entries = [
            entry("minimum", self.min.as_ref()),
            entry("maximum", self.max.as_ref()),
            entry("minLength", self.min_length.as_ref()),
            entry("maxLength", self.max_length.as_ref()),
            entry("pattern", self.pattern.as_ref()),
            entry("format", self.format.as_ref()),
            entry("nullable", self.nullable.is_present().then_some(true)),
            entry("atomic", self.atomic.is_present().then_some(true)),
            entry(
                "rules",
                (!self.rule.is_empty()).then(|| rules_list(&self.rule)),
            ),
            entry("schema", self.schema.as_ref().map(|text| &text.0)),
            entry("keywords", self.keywords.as_ref().map(|text| &text.0)),
            items.map(|entries| quote!("items": { #(#entries),* })),
        ];
        entries.into_iter().flatten().collect()
    }
}
