//! The `format` of a string. One that is not known here allows everything, as in Kubernetes.

use std::net::{IpAddr, Ipv6Addr};

use crate::cel::{is_url, parse_duration};

type Check = fn(&str) -> bool;

/// By their names without dashes.
const FORMATS: [(&str, Check); 24] = [
    ("bsonobjectid", |text| has_hex_groups(text, '-', &[24])),
    ("byte", is_base64),
    ("cidr", is_cidr),
    ("creditcard", is_card_number),
    ("date", is_date),
    ("datetime", is_time),
    ("duration", is_duration),
    ("email", is_email),
    ("hexcolor", |text| {
        [3, 6]
            .iter()
            .any(|length| has_hex_groups(text.strip_prefix('#').unwrap_or(text), '-', &[*length]))
    }),
    ("hostname", is_hostname),
    ("ipv4", |text| text.contains('.') && address(text).is_some()),
    ("ipv6", |text| text.parse::<Ipv6Addr>().is_ok()),
    ("isbn", |text| is_isbn(text, 10) || is_isbn(text, 13)),
    ("isbn10", |text| is_isbn(text, 10)),
    ("isbn13", |text| is_isbn(text, 13)),
    ("mac", is_mac),
    ("password", |_| true),
    ("rgbcolor", is_rgb),
    ("ssn", |text| {
        text.split(['-', ' '])
            .map(|part| is_digits(part).then_some(part.len()))
            .eq([3, 2, 4].map(Some))
    }),
    ("uri", is_url),
    ("uuid", |text| uuid_version(text).is_some()),
    ("uuid3", |text| {
        matches!(uuid_version(text), Some((b'3', _)))
    }),
    ("uuid4", |text| uuid_version(text) == Some((b'4', true))),
    ("uuid5", |text| uuid_version(text) == Some((b'5', true))),
];

fn find(format: &str) -> Option<Check> {
    let is_it =
        |(name, _): &(&str, Check)| name.bytes().eq(format.bytes().filter(|byte| *byte != b'-'));
    FORMATS.into_iter().find(is_it).map(|(_, check)| check)
}

pub(super) fn is_known(format: &str) -> bool {
    format.len() <= 32 && find(format).is_some()
}

pub(super) fn fits_text(format: &str, text: &str) -> bool {
    find(format).is_none_or(|check| check(text))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn has_hex_groups(text: &str, separator: char, lengths: &[usize]) -> bool {
    text.split(separator)
        .map(str::len)
        .eq(lengths.iter().copied())
        && text
            .chars()
            .all(|character| character == separator || character.is_ascii_hexdigit())
}

fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && text.len() - digits.len() <= 2
        && digits
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'))
}

/// The numbers of an IPv4 address may start with zeros.
fn address(text: &str) -> Option<IpAddr> {
    let octets = text
        .splitn(5, '.')
        .map(|part| part.parse().ok().filter(|_| is_digits(part)));
    let octets = octets
        .collect::<Option<Vec<u8>>>()
        .and_then(|all| <[u8; 4]>::try_from(all).ok());
    octets.map(IpAddr::from).or_else(|| text.parse().ok())
}

fn is_cidr(text: &str) -> bool {
    let parts = text.split_once('/').filter(|(_, bits)| is_digits(bits));
    matches!(
        parts.map(|(start, bits)| (address(start), bits.parse::<u8>())),
        Some((Some(IpAddr::V4(_)), Ok(..=32)) | (Some(IpAddr::V6(_)), Ok(..=128)))
    )
}

fn is_mac(text: &str) -> bool {
    [6, 8, 20].into_iter().any(|bytes| {
        [(':', 2), ('-', 2), ('.', 4)]
            .into_iter()
            .any(|(sign, width)| has_hex_groups(text, sign, &vec![width; 2 * bytes / width]))
    })
}

fn is_date(text: &str) -> bool {
    text.len() == 10 && text.as_bytes()[4] == b'-' && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_time(text: &str) -> bool {
    let is_clock = |text: &str, limits: &[&str]| {
        text.split(':').count() == limits.len()
            && text
                .split(':')
                .zip(limits)
                .all(|(part, limit)| part.len() == 2 && is_digits(part) && part <= *limit)
    };
    let Some((date, time)) = text.split_once(['T', 't']) else {
        return false;
    };
    let (time, zone) = time.split_at(time.rfind(['Z', 'z', '+', '-']).unwrap_or(0));
    let (clock, fraction) = time.split_once(['.', ',']).unwrap_or((time, "0"));
    is_date(date)
        && is_clock(clock, &["23", "59", "59"])
        && is_digits(fraction)
        && (zone.eq_ignore_ascii_case("z")
            || zone
                .strip_prefix(['+', '-'])
                .is_some_and(|it| is_clock(it, &["99", "99"])))
}

/// Go's form, or a text that has a number and a unit anywhere in it.
fn is_duration(text: &str) -> bool {
    let is_unit = |after: &str| {
        let after = after.trim_start();
        let unit = after[..after
            .find(|it: char| !it.is_ascii_alphabetic() && it != 'µ')
            .unwrap_or(after.len())]
            .to_lowercase();
        ["ns", "us", "µs", "ms", "s", "m", "h", "hr", "d", "w", "wk"].contains(&unit.as_str())
            || [
                "nano", "micro", "milli", "sec", "min", "hour", "day", "week",
            ]
            .iter()
            .any(|word| unit.starts_with(word))
    };
    parse_duration(text, false).is_some()
        || text
            .split(|it: char| it.is_ascii_digit())
            .skip(1)
            .any(is_unit)
}

/// `a@b` or `Name <a@b>`.
fn is_email(text: &str) -> bool {
    let text = text.trim();
    let address = text
        .strip_suffix('>')
        .and_then(|it| it.rsplit_once('<'))
        .map_or(text, |it| it.1);
    let is_atom = |it: &str| {
        !it.is_empty() && !it.contains(|it: char| it <= ' ' || r#"()<>[]:;@\,""#.contains(it))
    };
    let is_enclosed =
        |it: &str, start, end| it.len() > 2 && it.starts_with(start) && it.ends_with(end);
    address.rsplit_once('@').is_some_and(|(user, host)| {
        (user.split('.').all(is_atom) || is_enclosed(user, '"', '"'))
            && (host.split('.').all(is_atom) || is_enclosed(host, '[', ']'))
    })
}

/// A name without dots may have a dash only in second place, and the last of several parts has
/// only letters.
fn is_hostname(text: &str) -> bool {
    let is_plain = |it: char| it.is_alphanumeric() || "$+<=>^`|~".contains(it);
    let is_label = |it: &str| {
        (1..=63).contains(&it.len())
            && it.trim_matches('-') == it
            && it.chars().all(|it| it == '-' || is_plain(it))
    };
    match text.rsplit_once('.') {
        Some((rest, last)) => {
            text.len() <= 255
                && rest.split('.').all(is_label)
                && (2..=63).contains(&last.len())
                && last.chars().all(char::is_alphabetic)
        }
        None => {
            (1..=63).contains(&text.len())
                && text
                    .chars()
                    .enumerate()
                    .all(|(index, it)| is_plain(it) || (index, it) == (1, '-'))
        }
    }
}

/// The digit of the version, and whether the variant is the usual one. Each dash may be left out.
fn uuid_version(mut text: &str) -> Option<(u8, bool)> {
    let mut starts = Vec::new();
    for length in [8, 4, 4, 4, 12] {
        let group;
        (group, text) = text
            .strip_prefix('-')
            .filter(|_| length != 8)
            .unwrap_or(text)
            .split_at_checked(length)?;
        starts.push(has_hex_groups(group, '-', &[length]).then(|| group.as_bytes()[0])?);
    }
    text.is_empty()
        .then(|| (starts[2], b"89abAB".contains(&starts[3])))
}

fn is_isbn(text: &str, length: usize) -> bool {
    let signs = text
        .chars()
        .filter(|it| *it != '-' && !it.is_whitespace())
        .take(14)
        .enumerate();
    let weighted = signs.map(|(index, sign)| match length {
        10 if (index, sign) == (9, 'X') => Some(100),
        10 => Some((index as u32 + 1) * sign.to_digit(10)?),
        _ => Some([1, 3][index % 2] * sign.to_digit(10)?),
    });
    let modulus = if length == 10 { 11 } else { 10 };
    weighted
        .collect::<Option<Vec<_>>>()
        .is_some_and(|all| all.len() == length && all.iter().sum::<u32>() % modulus == 0)
}

/// By its length and its check digit.
fn is_card_number(text: &str) -> bool {
    let digits: Vec<_> = text
        .chars()
        .rev()
        .filter_map(|it| it.to_digit(10))
        .take(17)
        .collect();
    let weighted = digits
        .iter()
        .enumerate()
        .map(|(index, digit)| digit << (index % 2));
    (13..=16).contains(&digits.len()) && weighted.map(|it| it / 10 + it % 10).sum::<u32>() % 10 == 0
}

fn is_rgb(text: &str) -> bool {
    let is_level = |it: &str| {
        it.trim()
            .parse::<u8>()
            .is_ok_and(|level| level.to_string() == it.trim())
    };
    let levels = text
        .strip_prefix("rgb(")
        .and_then(|rest| rest.strip_suffix(')'));
    levels.is_some_and(|it| it.split(',').count() == 3 && it.split(',').all(is_level))
}
