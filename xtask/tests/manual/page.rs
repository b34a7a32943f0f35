//! Turns a page of the manual into a script.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// What checking a page takes.
#[derive(Debug, Default)]
pub struct Page {
    /// Its shell blocks, YAML blocks and `run:` marks, in order.
    pub script: String,
    pub has_rust: bool,
    pub needs_kubernetes: bool,
    pub ports: Vec<u16>,
    /// The `not run` marks that await their block: the start of a line, or nothing for all of it.
    left_out: Vec<String>,
}

impl Page {
    /// The error names a block or mark that nothing would check.
    pub fn read(text: &str) -> Result<Self, String> {
        let (mut page, mut content) = (Self::default(), String::new());
        let mut language = None;
        for (event, place) in Parser::new(text).into_offset_iter() {
            let done = match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    content.clear();
                    language = if let CodeBlockKind::Fenced(info) = kind {
                        Some(info)
                    } else {
                        None
                    };
                    Ok(())
                }
                Event::Start(Tag::HtmlBlock) => {
                    content.clear();
                    Ok(())
                }
                Event::Text(text) | Event::Html(text) => {
                    content.push_str(&text);
                    Ok(())
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.block(language.as_deref().unwrap_or(""), &content)
                }
                Event::End(TagEnd::HtmlBlock) => page.mark(content.trim()),
                _ => Ok(()),
            };
            done.map_err(|why| {
                format!(
                    "line {}: {why}",
                    text[..place.start].matches('\n').count() + 1
                )
            })?;
        }
        if page.left_out.is_empty() {
            Ok(page)
        } else {
            Err("no block follows the last `not run`".into())
        }
    }

    fn mark(&mut self, html: &str) -> Result<(), String> {
        let Some(comment) = html
            .strip_prefix("<!--")
            .and_then(|rest| rest.strip_suffix("-->"))
        else {
            return Ok(());
        };
        let (name, value) = comment
            .split_once(':')
            .map_or((comment, ""), |(name, value)| (name, value.trim()));
        match (name.trim(), name.trim().strip_prefix("not run")) {
            ("run", _) => self.script += &format!("{value}\n"),
            ("needs", _) if value == "Kubernetes" => self.needs_kubernetes = true,
            ("needs", _) => return Err("the only `needs:` is `Kubernetes`".into()),
            ("ports", _) => {
                for port in value.split_whitespace() {
                    self.ports
                        .push(port.parse().map_err(|_| format!("{port:?} is no port"))?);
                }
            }
            (_, Some(_)) if value.is_empty() => {
                return Err("give a reason, as in `not run: REASON`".into());
            }
            (_, Some(start)) => self.left_out.push(start.trim().trim_matches('`').into()),
            _ => {}
        }
        Ok(())
    }

    fn block(&mut self, language: &str, content: &str) -> Result<(), String> {
        let left_out = std::mem::take(&mut self.left_out);
        if let Some(start) = left_out
            .iter()
            .find(|start| !content.lines().any(|line| line.starts_with(*start)))
        {
            return Err(format!(
                "no line starts with `{start}`, which is marked as not run"
            ));
        }
        let lines = content
            .lines()
            .filter(|line| !left_out.iter().any(|start| line.starts_with(start)));
        let content: String = lines.map(|line| format!("{line}\n")).collect();
        match language {
            _ if content.is_empty() => {}
            "sh" => self.script += &content,
            "yaml" => {
                self.script += &format!("check_manifest <<'END_OF_BLOCK'\n{content}END_OF_BLOCK\n")
            }
            "rust" | "rust,no_run" => self.has_rust = true,
            "text" if !content.lines().any(|line| line.starts_with("$ ")) => {}
            _ => {
                let ways = "fence it as `sh`, `yaml`, `rust` or, for output alone, `text`";
                return Err(format!(
                    "nothing checks this block: {ways}; or put `<!-- not run: REASON -->` before it"
                ));
            }
        }
        Ok(())
    }
}

#[test]
fn a_block_that_nothing_checks_is_refused() {
    let refusal = |text| Page::read(text).unwrap_err();
    for block in [
        "a\n\n    ls\n",
        "a\n\n```\nls\n```",
        "a\n\n```rust,ignore\nx\n```",
        "a\n\n```text\n$ ls\n```",
    ] {
        assert!(
            refusal(block).starts_with("line 3: nothing checks"),
            "{block}"
        );
    }
    assert!(refusal("<!-- not run -->\n```sh\nls\n```").contains("give a reason"));
    assert!(
        refusal("<!-- not run `cat`: why -->\n```sh\nls\n```")
            .contains("no line starts with `cat`")
    );
    assert!(refusal("<!-- not run: why -->\n").contains("no block follows"));
}

#[test]
fn a_mark_leaves_out_no_more_than_it_names() {
    let text = "<!-- not run: why -->\n```sh\na\n```\n<!-- not run `b`: why -->\n```sh\nb 1\nc\n```\n<!-- run: d -->\n";
    assert_eq!(
        Page::read(&format!("{text}```sh\nb 2\n```"))
            .unwrap()
            .script,
        "c\nd\nb 2\n"
    );
}
