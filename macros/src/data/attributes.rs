//! `#[field(..)]`, `rule(..)`, and what a `#[serde(..)]` already says.

use darling::FromMeta;
use darling::ast::NestedMeta;
use darling::util::{Flag, Override};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Expr, ExprPath, Ident, Lit, LitInt, LitStr, Meta};

use super::constraints::Constraints;
use crate::input::{List, Verbatim, error_at, runtime};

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
    pub(super) format: Option<LitStr>,
    pub(super) nullable: Flag,
    pub(super) message_required: Flag,
    pub(super) items: Option<Constraints>,
    pub(super) schema: Option<Verbatim>,
    pub(super) keywords: Option<Verbatim>,
}

/// `rule("CEL", message = "..")`.
#[derive(Clone)]
pub(crate) struct Rule {
    expression: String,
    options: RuleOptions,
}

#[derive(Clone, Default, FromMeta)]
struct RuleOptions {
    message: Option<String>,
    message_expression: Option<String>,
    reason: Option<String>,
    field_path: Option<String>,
    optional_old_self: Option<bool>,
}

impl Rule {
    pub(super) fn immutable() -> Self {
        Self {
            expression: "self == oldSelf".to_owned(),
            options: RuleOptions {
                message: Some("cannot be changed".to_owned()),
                ..RuleOptions::default()
            },
        }
    }
}

impl FromMeta for Rule {
    fn from_meta(meta: &Meta) -> darling::Result<Self> {
        let items = match meta {
            Meta::List(list) => NestedMeta::parse_meta_list(list.tokens.clone())?,
            _ => Vec::new(),
        };
        match items.split_first() {
            Some((NestedMeta::Lit(Lit::Str(text)), rest)) if !text.value().trim().is_empty() => {
                Ok(Self {
                    expression: text.value(),
                    options: RuleOptions::from_list(rest)?,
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
    let rules = rules_list(rules);
    quote!(#[schemars(extend("x-kubernetes-validations" = #rules))])
}

/// An expression for their JSON. As one `json!`, a long list would pass the limit on recursion.
pub(super) fn rules_list(rules: &[Rule]) -> TokenStream {
    let runtime = runtime();
    let rules = rules.iter().map(|Rule { expression, options }| {
        let texts = [
            ("message", &options.message),
            ("messageExpression", &options.message_expression),
            ("reason", &options.reason),
            ("fieldPath", &options.field_path),
        ];
        let texts = texts.into_iter().filter_map(|(key, text)| text.as_ref().map(|text| quote!(#key: #text)));
        let optional = options.optional_old_self.iter();
        quote!(#runtime::serde_json::json!({ "rule": #expression #(, #texts)* #(, "optionalOldSelf": #optional)* }))
    });
    quote!((::std::vec![#(#rules),*]))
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
