//! Splits an expression into tokens.

use super::syntax::Literal;

/// The longer ones first.
const SIGNS: [&str; 24] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "!", "?", ":", ".", ",",
    "(", ")", "[", "]", "{", "}",
];

#[derive(Clone, PartialEq)]
pub(super) enum Token<'a> {
    Sign(&'static str),
    Word(&'a str),
    /// A field's name in backticks.
    Quoted(&'a str),
    /// Whether it fits depends on the sign before it.
    Integer(u64),
    Literal(Literal),
    End,
}

/// Each token with its offset, or the offset and cause of a fault. The last one is `End`.
pub(super) fn tokens(source: &str) -> Result<Vec<(usize, Token<'_>)>, (usize, &'static str)> {
    let (mut tokens, mut rest) = (Vec::new(), source);
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', '\x0c']);
        let offset = source.len() - rest.len();
        if rest.starts_with("//") {
            rest = rest.trim_start_matches(|next| next != '\n');
        } else if rest.is_empty() {
            tokens.push((offset, Token::End));
            return Ok(tokens);
        } else {
            tokens.push((offset, token(&mut rest).map_err(|why| (offset, why))?));
        }
    }
}

fn take<'a>(rest: &mut &'a str, length: usize) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(length);
    taken
}

fn span(text: &str, belongs: impl Fn(&u8) -> bool) -> usize {
    text.bytes().take_while(belongs).count()
}

fn token<'a>(rest: &mut &'a str) -> Result<Token<'a>, &'static str> {
    if rest
        .strip_prefix('.')
        .unwrap_or(rest)
        .starts_with(|first: char| first.is_ascii_digit())
    {
        return number(rest).ok_or("a number is malformed or out of range");
    }
    let word = take(
        rest,
        span(rest, |byte| byte.is_ascii_alphanumeric() || *byte == b'_'),
    );
    if rest.starts_with(['"', '\''])
        && matches!(
            word.to_ascii_lowercase().as_str(),
            "" | "r" | "b" | "br" | "rb"
        )
    {
        return quoted(rest, word.contains(['r', 'R']), word.contains(['b', 'B']))
            .map(Token::Literal);
    }
    Ok(match word {
        "true" | "false" => Token::Literal(Literal::Bool(word == "true")),
        "null" => Token::Literal(Literal::Null),
        "in" => Token::Sign("in"),
        "" if rest.starts_with('`') => {
            let name;
            (name, *rest) = rest[1..].split_once('`').ok_or("a ` is not closed")?;
            Token::Quoted(name)
        }
        "" => {
            let sign = SIGNS
                .into_iter()
                .find(|sign| rest.starts_with(sign))
                .ok_or("this is no operator")?;
            take(rest, sign.len());
            Token::Sign(sign)
        }
        _ => Token::Word(word),
    })
}

fn number<'a>(rest: &mut &'a str) -> Option<Token<'a>> {
    let text = *rest;
    let digits = |from: usize| span(&text[from..], u8::is_ascii_digit);
    let integer = if text.starts_with("0x") || text.starts_with("0X") {
        u64::from_str_radix(
            &take(rest, 2 + span(&text[2..], u8::is_ascii_hexdigit))[2..],
            16,
        )
        .ok()?
    } else {
        let mut end = digits(0);
        if text[end..].starts_with('.') && digits(end + 1) > 0 {
            end += 1 + digits(end + 1);
        }
        if text[end..].starts_with(['e', 'E']) {
            let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
            end = exponent + digits(exponent);
        }
        if end > digits(0) {
            let double = take(rest, end)
                .parse()
                .ok()
                .filter(|double: &f64| double.is_finite())?;
            return Some(Token::Literal(Literal::Double(double)));
        }
        take(rest, end).parse().ok()?
    };
    let is_unsigned = !take(rest, usize::from(rest.starts_with(['u', 'U']))).is_empty();
    Some(if is_unsigned {
        Token::Literal(Literal::Uint(integer))
    } else {
        Token::Integer(integer)
    })
}

fn quoted(rest: &mut &str, is_raw: bool, is_bytes: bool) -> Result<Literal, &'static str> {
    let is_triple = rest.starts_with("'''") || rest.starts_with(r#"""""#);
    let (quote, mut bytes) = (take(rest, if is_triple { 3 } else { 1 }), Vec::new());
    while !rest.starts_with(quote) {
        let next = rest
            .chars()
            .next()
            .filter(|next| is_triple || !matches!(next, '\n' | '\r'));
        let next = take(rest, next.ok_or("a string is not closed")?.len_utf8());
        if next == "\\" && !is_raw {
            escape(rest, is_bytes, &mut bytes)
                .ok_or("a string has an unknown escape; write \\\\ for a backslash")?;
        } else {
            bytes.extend(next.bytes());
        }
    }
    take(rest, quote.len());
    Ok(if is_bytes {
        Literal::Bytes(bytes)
    } else {
        Literal::String(String::from_utf8_lossy(&bytes).into_owned())
    })
}

fn escape(rest: &mut &str, is_bytes: bool, bytes: &mut Vec<u8>) -> Option<()> {
    let letter = *rest.as_bytes().first()?;
    if let Some(index) = br#"abfnrtv\'"`?"#.iter().position(|known| *known == letter) {
        bytes.push(b"\x07\x08\x0c\n\r\t\x0b\\'\"`?"[index]);
        take(rest, 1);
        return Some(());
    }
    let (digits, radix) = match letter {
        b'x' | b'X' => (1..3, 16),
        b'u' => (1..5, 16),
        b'U' => (1..9, 16),
        b'0'..=b'3' => (0..3, 8),
        _ => return None,
    };
    let code = u32::from_str_radix(
        rest.get(digits.clone())
            .filter(|digits| !digits.starts_with('+'))?,
        radix,
    )
    .ok()?;
    take(rest, digits.end);
    match is_bytes && digits.end == 3 {
        true => bytes.push(u8::try_from(code).ok()?),
        false => bytes.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes()),
    }
    Some(())
}
