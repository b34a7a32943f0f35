//! Descriptions as doc comments in which nothing is markup but bullets, short code and links.
//!
//! `schema::controller_gen` undoes the escapes for a CRD.

const WIDTH: usize = 100;
/// A line up to this long stays whole, so that text which is wrapped already does not turn ragged.
const LONGEST: usize = 120;

/// The lines of a doc comment.
pub(super) fn lines(description: &str) -> Vec<String> {
    let (mut lines, mut indent) = (Vec::<String>::new(), "");
    for line in description.lines() {
        let clean: String = line
            .chars()
            .map(|c| if is_unfit(c) { ' ' } else { c })
            .collect();
        let mut words = clean.split_whitespace().peekable();
        if words.peek().is_none() {
            lines.extend(
                lines
                    .last()
                    .is_some_and(|last| last != "///")
                    .then(|| "///".to_owned()),
            );
            indent = "";
            continue;
        }
        let has_more = words.clone().nth(1).is_some();
        let mut start = indent;
        if words
            .next_if(|word| has_more && matches!(*word, "-" | "*"))
            .is_some()
        {
            (start, indent) = ("- ", "  ");
        }
        for part in wrapped(
            words,
            if clean.len() > LONGEST {
                WIDTH
            } else {
                LONGEST
            },
        ) {
            lines.push(format!("/// {start}{}", escaped(&part)));
            start = indent;
        }
    }
    lines.pop_if(|last| last == "///");
    lines
}

/// Its first sentence.
pub(super) fn summary(description: &str) -> String {
    let paragraph: Vec<_> = description
        .trim()
        .lines()
        .map(str::trim)
        .take_while(|line| !line.is_empty())
        .collect();
    let paragraph = paragraph.join(" ");
    let ends = paragraph.match_indices(". ").map(|(at, _)| at + 1);
    let mut ends = ends.filter(|end| paragraph[end + 1..].starts_with(char::is_uppercase));
    paragraph[..ends.next().unwrap_or(paragraph.len())].to_owned()
}

/// The compiler or clippy refuses these in a comment.
fn is_unfit(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

fn wrapped<'a>(words: impl Iterator<Item = &'a str>, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines
            .last_mut()
            .filter(|line| line.len() + word.len() < width)
        {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines
}

fn escaped(line: &str) -> String {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let (mut text, mut rest) = (line[..digits].to_owned(), &line[digits..]);
    // These would begin a heading, a quotation, a list, a table or a block of code.
    let begins_block = match digits {
        0 => rest.starts_with(['#', '>', '+', '-', '=', '~', '|', '_', ':']),
        _ => rest.starts_with(['.', ')']) && (rest.len() == 1 || rest[1..].starts_with(' ')),
    };
    text.extend(begins_block.then_some('\\'));
    while let Some(next) = rest.chars().next() {
        let (length, before, after) = match (code(rest), link(rest)) {
            (Some(length), _) => (length, "", ""),
            (_, Some(length)) => (length, "<", ">"),
            _ if matches!(next, '\\' | '`' | '[' | ']' | '<' | '*') => (1, "\\", ""),
            _ => (next.len_utf8(), "", ""),
        };
        text.extend([before, &rest[..length], after]);
        rest = &rest[length..];
    }
    text
}

/// The length of the code span that it starts with.
fn code(text: &str) -> Option<usize> {
    let (inside, after) = text.strip_prefix('`')?.split_once('`')?;
    let is_plain = !inside.trim().is_empty()
        && !inside.contains('\\')
        && !inside.contains("<http")
        && !after.starts_with('`');
    is_plain.then_some(inside.len() + 2)
}

/// The length of the URL that it starts with.
fn link(text: &str) -> Option<usize> {
    let after = text
        .strip_prefix("https://")
        .or(text.strip_prefix("http://"))?;
    let end = after.find(|c: char| !c.is_ascii_alphanumeric() && !"-@:%._+~#?&/=".contains(c));
    let address = after[..end.unwrap_or(after.len())].trim_end_matches(['.', ':', '?']);
    (!address.is_empty()).then_some(text.len() - after.len() + address.len())
}
