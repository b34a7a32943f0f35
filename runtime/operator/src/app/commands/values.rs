//! The flags of `manifests` that shape the Deployment.

use std::path::PathBuf;

use serde_json::{Map, Value, json};
use trimtab_core::resource::{Quantity, names, typed};
use trimtab_fields::merge_patch;

use crate::app::failure::{CommandResult, Failure};
use crate::app::flag_values::object_name;
use crate::generate::Values;

type Pair = (String, Value);

#[derive(clap::Args)]
#[command(next_help_heading = "Deployment")]
pub(super) struct ValueFlags {
    /// The operator's image; adds a Deployment, and a webhook if a kind needs one
    #[arg(long)]
    image: Option<String>,
    /// More than one brings a disruption budget, and a spread over nodes and zones
    #[arg(long, value_name = "N")]
    replicas: Option<u16>,
    /// What its container needs [default: cpu=50m,memory=64Mi]
    #[arg(long, value_name = "NAME=AMOUNT", value_delimiter = ',', value_parser = amount)]
    requests: Vec<Pair>,
    /// What its container may use
    #[arg(long, value_name = "NAME=AMOUNT", value_delimiter = ',', value_parser = amount)]
    limits: Vec<Pair>,
    /// A Secret to pull the image with; may be repeated
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    image_pull_secret: Vec<String>,
    /// A variable of the operator; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<Pair>,
    /// One more argument of `run`; may be repeated
    #[arg(long, allow_hyphen_values = true)]
    arg: Vec<String>,
    /// Labels that its nodes must have
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    node_selector: Vec<Pair>,
    /// A taint that it bears; may be repeated
    #[arg(long, value_name = "KEY[=VALUE][:EFFECT]", value_parser = toleration)]
    toleration: Vec<Value>,
    /// The PriorityClass of its pods
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    priority_class: Option<String>,
    /// Any of these, and `affinity`, as the chart's values.yaml has them; a flag wins
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
}

fn pair(text: &str) -> Result<Pair, String> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write a name, `=` and a value")?;
    Ok((name.to_owned(), value.into()))
}

fn amount(text: &str) -> Result<Pair, String> {
    let (name, value) = pair(text)?;
    value
        .as_str()
        .unwrap_or_default()
        .parse::<Quantity>()
        .map_err(|error| error.to_string())?;
    Ok((name, value))
}

fn label(text: &str) -> Result<Pair, String> {
    let (key, value) = pair(text)?;
    names::check_label_key(&key).map_err(|rule| format!("the key {rule}"))?;
    names::check_label_value(value.as_str().unwrap_or_default())
        .map_err(|rule| format!("the value {rule}"))?;
    Ok((key, value))
}

fn toleration(text: &str) -> Result<Value, String> {
    let (taint, effect) = text.split_once(':').unzip();
    let taint = taint.unwrap_or(text);
    let mut toleration = if taint.contains('=') {
        let (key, value) = label(taint)?;
        json!({"key": key, "operator": "Equal", "value": value})
    } else {
        json!({"key": label(&format!("{taint}="))?.0, "operator": "Exists"})
    };
    match effect {
        Some("NoSchedule" | "PreferNoSchedule" | "NoExecute") => {
            toleration["effect"] = effect.into()
        }
        Some(_) => return Err("the effect is NoSchedule, PreferNoSchedule or NoExecute".to_owned()),
        None => {}
    }
    Ok(toleration)
}

impl ValueFlags {
    /// As in Helm, maps are merged and lists are replaced.
    pub(super) fn values(self) -> CommandResult<Values> {
        let mut all = json!(Values::default());
        if let Some(file) = &self.values {
            let unfit =
                |why: &dyn std::fmt::Display| Failure::usage(format!("{}: {why}", file.display()));
            let given = trimtab_manifest::parse_body(trimtab_manifest::read_text(file)?.as_bytes())
                .map_err(|error| unfit(&error))?;
            if !given.is_null() {
                merge_patch(&mut all, &given);
            }
            typed::decode::<Values>(&all).map_err(|error| unfit(&error))?;
        }
        let mut flags = Map::new();
        let mut set = |name: &str, value: Value| {
            if ![Value::Null, json!([])].contains(&value) {
                flags.insert(name.to_owned(), value);
            }
        };
        let amounts = [("requests", self.requests), ("limits", self.limits)]
            .into_iter()
            .filter(|(_, pairs)| !pairs.is_empty());
        set("image", json!(self.image));
        set("replicas", json!(self.replicas));
        set(
            "resources",
            amounts
                .map(|(name, pairs)| (name, Map::from_iter(pairs)))
                .collect(),
        );
        set(
            "imagePullSecrets",
            self.image_pull_secret
                .iter()
                .map(|name| json!({"name": name}))
                .collect(),
        );
        set(
            "env",
            self.env
                .iter()
                .map(|(name, value)| json!({"name": name, "value": value}))
                .collect(),
        );
        set("args", json!(self.arg));
        set("nodeSelector", Map::from_iter(self.node_selector).into());
        set("tolerations", json!(self.toleration));
        set("priorityClassName", json!(self.priority_class));
        merge_patch(&mut all, &flags.into());
        typed::decode(&all).map_err(Failure::usage)
    }
}
