//! Objects and text on standard output.

use std::io::{self, BufWriter, Write};

use serde_json::Value;
use trimtab_manifest::{printable, to_yaml};

use crate::app::failure::{CommandResult, Failure};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Yaml,
    Json,
}

impl Format {
    /// Prints YAML documents, or in JSON a v1 `List`. Only one object at a time is held as text.
    pub(crate) fn print_list(self, objects: impl IntoIterator<Item = Value>) -> CommandResult {
        let objects = objects.into_iter().enumerate();
        match self {
            Self::Yaml => print(
                objects
                    .map(|(index, object)| [separator(index, "---\n"), &to_yaml(&object)].concat()),
            ),
            Self::Json => {
                let items = objects.map(|(index, object)| {
                    [separator(index, ","), "\n", &json(&object, "    ")].concat()
                });
                let start = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": ["
                    .to_owned();
                print(
                    [start]
                        .into_iter()
                        .chain(items)
                        .chain(["\n  ]\n}\n".to_owned()]),
                )
            }
        }
    }

    pub(crate) fn print_one(self, object: &Value) -> CommandResult {
        print([if self == Self::Yaml {
            to_yaml(object)
        } else {
            json(object, "") + "\n"
        }])
    }
}

fn separator(index: usize, text: &str) -> &str {
    if index == 0 { "" } else { text }
}

fn json(value: &Value, indent: &str) -> String {
    format!("{value:#}")
        .lines()
        .map(|line| [indent, &printable(line)].concat())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Prints text as it is. A reader that has seen enough, such as `head`, is no failure.
pub(crate) fn print(pieces: impl IntoIterator<Item = String>) -> CommandResult {
    super::clear_progress();
    let mut stdout = BufWriter::new(io::stdout().lock());
    match pieces
        .into_iter()
        .try_for_each(|piece| stdout.write_all(piece.as_bytes()))
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::failed(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}
