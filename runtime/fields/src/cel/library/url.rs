//! URLs as Go's `net/url` reads them. The `url` crate follows browsers instead, and rewrites hosts,
//! ports and paths.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::budget::shortened;
use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::{Entries, Val, insert};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    let url = match (name, arguments) {
        ("isURL", [Val::String(text)]) => {
            return meter.step(text.len() / 2).map(|()| Val::Bool(is_url(text)));
        }
        ("url", [value @ Val::String(text)]) => {
            meter.charge_text(value.size())?;
            meter.step(text.len() / 2)?;
            return if is_url(text) {
                Ok(Val::Url((&**text).into()))
            } else {
                let text = shortened(text, 256);
                Err(failed(format!(
                    "URL parse error during conversion from string: parse {text:?}: invalid URI for request"
                )))
            };
        }
        (_, [Val::Url(text)]) => {
            Url::parse(text.split('#').next().unwrap_or_default(), true).unwrap_or_default()
        }
        _ => return Err(Error::NoOverload),
    };
    let (hostname, port) = split_port(url.host);
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let part = match name {
        "getScheme" => url.scheme.to_ascii_lowercase(),
        "getHost" => decoded(url.host),
        "getHostname" => decoded(
            hostname
                .strip_prefix('[')
                .and_then(|it| it.strip_suffix(']'))
                .unwrap_or(hostname),
        ),
        "getPort" => port.to_owned(),
        "getEscapedPath" if is_made_of(url.path, "-_.~$&+,/:;=@!'()*[]%") => url.path.to_owned(),
        "getEscapedPath" => percent_encode(
            &Vec::from_iter(percent_decode_str(url.path)),
            ESCAPED_IN_PATHS,
        )
        .to_string(),
        "getQuery" => return query(url.query, meter),
        _ => return Err(Error::NoOverload),
    };
    Val::string(&part, meter)
}

/// An absolute URL or an absolute path.
pub(crate) fn is_url(text: &str) -> bool {
    Url::parse(text, false).is_some()
}

#[derive(Default)]
struct Url<'a> {
    scheme: &'a str,
    host: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> Url<'a> {
    /// `may_omit_scheme` says whether `//a` is a host or a path.
    fn parse(text: &'a str, may_omit_scheme: bool) -> Option<Self> {
        let is_scheme = |it: &str| {
            it.starts_with(|first: char| first.is_ascii_alphabetic()) && is_made_of(it, "+-.")
        };
        let (scheme, rest) = text
            .split_once(':')
            .filter(|(scheme, _)| is_scheme(scheme))
            .unwrap_or(("", text));
        let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
        if text.bytes().any(|byte| byte.is_ascii_control()) {
            return None;
        }
        if !path.starts_with('/') && text != "*" {
            return (!scheme.is_empty()).then_some(Self {
                scheme,
                query,
                ..Self::default()
            });
        }
        let mut host = "";
        if path.starts_with("//")
            && (!scheme.is_empty() || (may_omit_scheme && !path.starts_with("///")))
        {
            let (authority, user);
            (authority, path) = path[2..].split_at(path[2..].find('/').unwrap_or(path.len() - 2));
            (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            (is_made_of(user, "-._:~!$&'()*+,;=%@") && has_valid_escapes(user) && is_host(host))
                .then_some(())?;
        }
        has_valid_escapes(path).then_some(Self {
            scheme,
            host,
            path,
            query,
        })
    }
}

fn is_made_of(text: &str, signs: &str) -> bool {
    text.chars()
        .all(|character| character.is_ascii_alphanumeric() || signs.contains(character))
}

fn has_valid_escapes(text: &str) -> bool {
    text.split('%')
        .skip(1)
        .all(|rest| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or((host, ""))
}

/// In brackets, and perhaps with a zone.
fn is_ipv6(name: &str) -> bool {
    let address = name
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']')?.split("%25").next());
    address.is_some_and(|address| address.parse::<std::net::Ipv6Addr>().is_ok())
}

fn is_host(host: &str) -> bool {
    let name = split_port(host).0;
    let is_shaped = if host.starts_with('[') {
        is_ipv6(name)
    } else {
        name.len() < host.len() || !host.contains(':')
    };
    let escapes_no_ascii = host
        .split('%')
        .skip(1)
        .all(|rest| rest >= "8" || rest.starts_with("25"));
    let is_allowed = |it: char| {
        !it.is_ascii() || it.is_ascii_alphanumeric() || "-_.~!$&'()*+,;=:[]<>\"%".contains(it)
    };
    is_shaped && escapes_no_ascii && has_valid_escapes(host) && host.chars().all(is_allowed)
}

fn query(text: &str, meter: &mut Meter) -> EvalResult<Val<'static>> {
    let (mut values, mut entries) = (BTreeMap::<_, Vec<_>>::new(), Entries::new());
    for pair in text
        .split('&')
        .filter(|pair| !pair.contains(';') && has_valid_escapes(pair))
    {
        meter.allocate_items(2)?;
        for (key, value) in form_urlencoded::parse(pair.as_bytes()) {
            values
                .entry(key)
                .or_default()
                .push(Val::string(&value, meter)?);
        }
    }
    for (key, values) in values {
        insert(
            &mut entries,
            Val::string(&key, meter)?,
            Val::list(values)?,
            meter,
        )?;
    }
    Val::map(entries)
}
