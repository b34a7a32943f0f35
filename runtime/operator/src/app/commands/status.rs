//! `status`.

use std::path::PathBuf;

use trimtab_controller::report::{ControllerReport, KeyReport, Wanted};
use trimtab_manifest::printable;

use crate::app::failure::{CommandResult, Failure};
use crate::app::run::serve::status::{OBJECT_FORM, Status, url_file};
use crate::app::terminal::{self, Format};

pub(super) const NAME: &str = "status";

/// Says what the running operator's controllers are doing, and why an object is stuck
#[derive(clap::Args)]
pub(crate) struct StatusCommand {
    /// Shows this object's last pass; KIND/NAMESPACE/NAME picks one namespace
    #[arg(value_name = "KIND/NAME", value_parser = object)]
    object: Option<String>,
    /// The data directory of the running operator
    #[arg(
        long,
        env = "TRIMTAB_DATA_DIR",
        value_name = "DIR",
        default_value = ".trimtab"
    )]
    data_dir: PathBuf,
    /// Prints the address of the same as a web page, with its token
    #[arg(long, conflicts_with_all = ["object", "output"])]
    url: bool,
    /// Prints all that the endpoint gives
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

fn object(text: &str) -> Result<String, &'static str> {
    Wanted::parse(text)
        .map(|_| text.to_owned())
        .ok_or(OBJECT_FORM)
}

impl StatusCommand {
    pub(super) async fn run(self, app_name: &str) -> CommandResult {
        let file = url_file(&self.data_dir, app_name);
        let absent = |why: &dyn std::fmt::Display| {
            Failure::failed(format!(
                "{}: {why}; is `{app_name} run` running, with this --data-dir?",
                file.display()
            ))
        };
        let url = std::fs::read_to_string(&file).map_err(|error| absent(&error))?;
        let parts = url
            .trim()
            .strip_prefix("http://")
            .and_then(|rest| rest.split_once("/#"));
        let (address, token) = parts.ok_or_else(|| absent(&"it holds no address"))?;
        let object = self.object.as_deref().unwrap_or_default();
        let target = format!(
            "/status?object={}",
            String::from_iter(form_urlencoded::byte_serialize(object.as_bytes()))
        );
        let status: Status = match trimtab_http::get(address, &target, token)
            .await
            .map_err(|error| absent(&error))?
        {
            (200, body) => serde_json::from_slice(&body).map_err(|error| absent(&error))?,
            (code, _) => return Err(absent(&format_args!("{address} answered {code}"))),
        };
        if self.url {
            return terminal::print([url]);
        }
        if let Some(format) = self.output {
            return format.print_one(&serde_json::json!(status));
        }
        status
            .troubles
            .iter()
            .for_each(|trouble| terminal::warning(trouble));
        if !status.is_leading {
            return Err(Failure::failed(
                "this process does not lead, so it runs no controller; ask the holder of the Lease",
            ));
        }
        match self.object {
            None => terminal::print(overview(&status.controllers)),
            Some(object) => describe_all(&status.controllers, &object),
        }
    }
}

fn overview(controllers: &[ControllerReport]) -> [String; 2] {
    let queue = |it: &ControllerReport| {
        let counts = Vec::from_iter(
            it.queue
                .iter()
                .map(|(state, count)| format!("{count} {state}")),
        );
        let counts = if counts.is_empty() {
            "idle".to_owned()
        } else {
            counts.join(", ")
        };
        vec![it.name.clone(), it.kind.clone(), counts]
    };
    let keys = |it: &ControllerReport| {
        let reason = |key: &KeyReport| {
            key.last_pass
                .as_ref()
                .map(|pass| pass.message.clone())
                .unwrap_or_default()
        };
        let rows = it.keys.iter().map(|key| {
            vec![
                format!("{}/{}", it.kind, key.key),
                it.name.clone(),
                key.state.clone(),
                reason(key),
            ]
        });
        let more = (it.keys_left_out > 0)
            .then(|| vec![format!("and {} more", it.keys_left_out), it.name.clone()]);
        Vec::from_iter(rows.chain(more))
    };
    let table = |heading: &[&str], rows: Vec<Vec<String>>| {
        let heading = heading.iter().map(ToString::to_string).collect();
        terminal::table(&[vec![heading], rows].concat())
    };
    let unfinished = Vec::from_iter(controllers.iter().flat_map(keys));
    [
        table(
            &["CONTROLLER", "KIND", "QUEUE"],
            controllers.iter().map(queue).collect(),
        ),
        if unfinished.is_empty() {
            String::new()
        } else {
            format!(
                "\n{}",
                table(&["OBJECT", "CONTROLLER", "STATE", "REASON"], unfinished)
            )
        },
    ]
}

fn describe_all(controllers: &[ControllerReport], object: &str) -> CommandResult {
    let found = Vec::from_iter(
        controllers
            .iter()
            .flat_map(|it| it.keys.iter().map(move |key| describe(it, key))),
    );
    match (&found[..], controllers) {
        ([], []) => Err(Failure::failed(format!(
            "no controller handles the kind of {object}; `status` alone lists the kinds"
        ))),
        ([], _) => Err(Failure::failed(format!(
            "no controller knows {object}: it does not exist, or is outside their namespaces and selectors"
        ))),
        _ => terminal::print([found.join("\n")]),
    }
}

fn describe(controller: &ControllerReport, key: &KeyReport) -> String {
    let state = match key.retries {
        0 => key.state.clone(),
        retries => format!("{}, after {retries} failures", key.state),
    };
    let next = match (key.next_pass, &*key.state) {
        (Some(time), _) => time.to_string(),
        (None, "queued" | "running") => "now".to_owned(),
        (None, _) => "at the next change".to_owned(),
    };
    let mut facts = vec![
        ("Object", vec![format!("{} {}", controller.kind, key.key)]),
        ("Controller", vec![controller.name.clone()]),
        ("State", vec![state]),
        ("Next pass", vec![next]),
    ];
    match &key.last_pass {
        None => facts.push((
            "Last pass",
            vec!["none, or too long ago to be kept".to_owned()],
        )),
        Some(pass) => facts.extend([
            (
                "Last pass",
                vec![format!(
                    "{} at {}, in {:.3}s",
                    pass.outcome, pass.ended, pass.seconds
                )],
            ),
            ("Reason", pass.message.lines().map(str::to_owned).collect()),
            ("Woken by", vec![pass.woken_by.clone()]),
            ("Read", pass.read.clone()),
            ("Wrote", pass.wrote.clone()),
        ]),
    }
    let lines = facts.iter().flat_map(|(term, lines)| {
        let terms = std::iter::once(format!("{term}:")).chain(std::iter::repeat(String::new()));
        terms
            .zip(lines)
            .map(|(term, line)| format!("{term:12}{}\n", printable(line)))
    });
    lines.collect()
}
