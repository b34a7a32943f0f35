//! `format.dns1123Label().validate(text)` and the like.

use trimtab_core::resource::names::{
    check_dns_label, check_dns_subdomain, check_label_key, check_label_value,
};

use super::url::is_url;
use crate::cel::meter::{Error, EvalResult, Meter};
use crate::cel::value::Val;
use crate::formats::fits_text;

type Check = fn(&str) -> Result<(), &'static str>;

const FORMATS: [(&str, Check); 13] = [
    ("byte", |text| {
        require(fits_text("byte", text), "must be base64")
    }),
    ("date", |text| {
        require(fits_text("date", text), "must be a date such as 2030-01-31")
    }),
    ("datetime", |text| {
        require(
            fits_text("date-time", text),
            "must be a time such as 2030-01-31T12:00:00Z",
        )
    }),
    ("dns1035Label", check_dns1035_label),
    ("dns1035LabelPrefix", |text| {
        check_dns1035_label(&completed(text))
    }),
    ("dns1123Label", check_dns_label),
    ("dns1123LabelPrefix", |text| {
        check_dns_label(&completed(text))
    }),
    ("dns1123Subdomain", check_dns_subdomain),
    ("dns1123SubdomainPrefix", |text| {
        check_dns_subdomain(&completed(text))
    }),
    ("labelValue", check_label_value),
    ("qualifiedName", check_label_key),
    ("uri", |text| {
        require(is_url(text), "must be an absolute URL or path")
    }),
    ("uuid", |text| {
        require(fits_text("uuid", text), "must be a UUID")
    }),
];

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    let find = |name: &str| FORMATS.into_iter().find(|(known, _)| *known == name);
    let format = |name: &str| find(name).map(|(name, _)| Val::Format(name));
    match (name, arguments) {
        (_, []) => name
            .strip_prefix("format.")
            .and_then(format)
            .ok_or(Error::NoOverload),
        ("format.named", [Val::String(name)]) => Val::optional(format(name)),
        ("validate", [Val::Format(name), Val::String(text)]) => {
            meter.charge_text(text.len())?;
            meter.step(text.len() / 2)?;
            let broken = find(name).and_then(|(_, check)| check(text).err());
            Val::optional(
                broken
                    .map(|rule| Val::list(vec![Val::borrowed(rule)]))
                    .transpose()?,
            )
        }
        _ => Err(Error::NoOverload),
    }
}

fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

fn check_dns1035_label(text: &str) -> Result<(), &'static str> {
    check_dns_label(text)?;
    require(
        text.starts_with(|first: char| first.is_ascii_lowercase()),
        "must start with a letter",
    )
}

/// A prefix may end with a dash, since more will follow.
fn completed(prefix: &str) -> String {
    prefix
        .strip_suffix('-')
        .filter(|rest| !rest.is_empty())
        .map_or_else(|| prefix.to_owned(), |rest| format!("{rest}a"))
}
