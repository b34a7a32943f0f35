//! `#[controller(..)]`, on the struct and on its fields.

use darling::FromMeta;
use darling::util::{Flag, Override};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Ident, Lit, LitStr, Meta, Path};

use crate::input::{List, Verbatim, error_at};

#[derive(Default, FromMeta)]
pub(super) struct ControllerOptions {
    pub(super) resource: Option<Path>,
    pub(super) name: Option<LitStr>,
    pub(super) finalizer: Option<Verbatim>,
    pub(super) retry: Option<Retry>,
    pub(super) backoff: Option<Backoff>,
    pub(super) rate: Option<Rate>,
    pub(super) resync: Option<Period>,
    pub(super) timeout: Option<Period>,
    pub(super) workers: Option<Count>,
    pub(super) labels: Option<Verbatim>,
    pub(super) fields: Option<Verbatim>,
    pub(super) only: Option<Expr>,
    pub(super) priority: Option<Expr>,
    pub(super) condition: Option<LitStr>,
    pub(super) adopt: Option<bool>,
    #[darling(multiple)]
    pub(super) rule: Vec<Rule>,
}

#[derive(Default, FromMeta)]
pub(super) struct FieldOptions {
    pub(super) given: Flag,
    pub(super) default: Option<Override<Verbatim>>,
    #[darling(multiple)]
    pub(super) wakes: Vec<Expr>,
    pub(super) labels: Option<Verbatim>,
    pub(super) fields: Option<Verbatim>,
    pub(super) verbs: Option<List<Word>>,
    pub(super) subresources: Option<List<Word>>,
    pub(super) component: Option<Verbatim>,
    pub(super) optional: Flag,
    pub(super) remote: Flag,
    pub(super) adopt: Option<bool>,
}

#[derive(FromMeta)]
pub(super) struct Rule {
    pub(super) group: Option<LitStr>,
    pub(super) resources: List<Word>,
    pub(super) verbs: List<Word>,
    pub(super) names: Option<List<Word>>,
    pub(super) cluster: Flag,
}

pub(super) enum Retry {
    Always,
    Limit(u32),
    Within(Period),
    Policy(Box<Expr>),
}

impl FromMeta for Retry {
    fn from_meta(meta: &Meta) -> darling::Result<Self> {
        let only = meta
            .require_list()
            .and_then(|list| list.parse_args::<Meta>())
            .ok();
        let name = only
            .as_ref()
            .and_then(|only| only.path().get_ident())
            .map(Ident::to_string);
        match (name.as_deref(), &only) {
            (Some("always"), Some(Meta::Path(_))) => Ok(Self::Always),
            (Some("never"), Some(Meta::Path(_))) => Ok(Self::Limit(0)),
            (Some("limit"), Some(only)) => u32::from_meta(only).map(Self::Limit),
            (Some("within"), Some(only)) => Period::from_meta(only).map(Self::Within),
            (Some("policy"), Some(only)) => Box::from_meta(only).map(Self::Policy),
            _ => Err(error_at(
                meta,
                r#"`retry(..)` takes one of `always`, `never`, `limit = 5`, `within = "30m"` and `policy = f`"#,
            )),
        }
    }
}

#[derive(FromMeta)]
pub(super) struct Backoff {
    pub(super) min: Option<Period>,
    pub(super) max: Option<Period>,
}

#[derive(FromMeta)]
pub(super) struct Rate {
    pub(super) per_second: Option<PerSecond>,
    pub(super) burst: Option<Count>,
}

/// A number that is at least 1.
pub(super) struct Count(pub(super) u32);

impl FromMeta for Count {
    fn from_value(value: &Lit) -> darling::Result<Self> {
        let count = u32::from_value(value).ok().filter(|count| *count > 0);
        count
            .map(Self)
            .ok_or_else(|| error_at(value, "give a whole number from 1 up"))
    }
}

pub(super) struct PerSecond(pub(super) f64);

impl FromMeta for PerSecond {
    fn from_value(value: &Lit) -> darling::Result<Self> {
        let rate = match value {
            Lit::Int(number) => number.base10_parse::<f64>().ok(),
            Lit::Float(number) => number.base10_parse().ok(),
            _ => None,
        };
        rate.filter(|rate| *rate > 0.0 && rate.is_finite())
            .map(Self)
            .ok_or_else(|| error_at(value, "give a number above 0"))
    }
}

/// A length of time, such as `"1h30m"`.
pub(super) struct Period {
    pub(super) millis: u64,
    pub(super) written: Lit,
}

impl FromMeta for Period {
    fn from_value(value: &Lit) -> darling::Result<Self> {
        let millis = if let Lit::Str(text) = value {
            millis(&text.value())
        } else {
            None
        };
        let millis = millis.ok_or_else(|| {
            error_at(
                value,
                r#"give a time above zero in ms, s, m, h or d, such as "1m30s""#,
            )
        })?;
        Ok(Self {
            millis,
            written: value.clone(),
        })
    }
}

fn millis(mut text: &str) -> Option<u64> {
    const UNITS: [(&str, u64); 5] = [
        ("ms", 1),
        ("s", 1000),
        ("m", 60_000),
        ("h", 3_600_000),
        ("d", 86_400_000),
    ];
    let mut total = 0_u64;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let (rest, unit) = UNITS
            .iter()
            .find_map(|(name, unit)| Some((rest.strip_prefix(name)?, unit)))?;
        total = total.checked_add(number.parse::<u64>().ok()?.checked_mul(*unit)?)?;
        text = rest;
    }
    Some(total).filter(|total| *total > 0)
}

impl ToTokens for Period {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let millis = self.millis;
        tokens.extend(quote!(::core::time::Duration::from_millis(#millis)));
    }
}

/// A name, with or without quotes.
pub(super) struct Word(pub(super) LitStr);

impl Parse for Word {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        if input.peek(LitStr) {
            return input.parse().map(Self);
        }
        input
            .parse::<Ident>()
            .map(|name| Self(LitStr::new(&name.to_string(), name.span())))
    }
}

#[cfg(test)]
mod tests {
    use super::millis;

    #[test]
    fn periods_add_their_parts() {
        assert_eq!(
            ["5ms", "2m", "1h30m", "1d1s"].map(millis),
            [5, 120_000, 5_400_000, 86_401_000].map(Some)
        );
        assert_eq!(
            [
                "",
                "5",
                "s",
                "0s",
                "1.5s",
                "1 s",
                "2w",
                "99999999999999999d"
            ]
            .map(millis),
            [None; 8]
        );
    }
}
