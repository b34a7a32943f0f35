use std::collections::BTreeSet;

use serde_json::Value;
use trimtab::ApiError;
use trimtab::resource::{Hooks, Violations};

use super::DeploymentConfig;
use crate::openshift::instantiate::{INSTANTIATE, bad_request, edit_status};
use crate::rules::edit::{ByName, Json, by_name, keeps_spec};
use crate::rules::field::{Field, inspect};
use crate::rules::labels::labels;
use crate::rules::pod::{check_template, default_template};
use crate::rules::workload::{check_bounds, check_label_map};

const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

pub(super) struct DeploymentConfigRules;

impl Hooks for DeploymentConfigRules {
    fn name(&self) -> &str {
        "deploymentconfig"
    }

    fn prepare(&self, config: &mut Value, _: Option<&Value>) {
        config.edit("spec", |spec| spec.edit("template", default_template));
    }

    fn validate(&self, config: &Value, old: Option<&Value>, violations: &mut Violations) {
        if !keeps_spec(config, old) {
            let mut config = config.clone();
            config.edit("spec", assume_triggered_images);
            inspect(&config, violations, |config| check_spec(config.get("spec")));
        }
        let version = |config: &Value| config["status"]["latestVersion"].as_i64().unwrap_or(0);
        if version(config) < old.map_or(0, version) {
            violations.invalid("status.latestVersion", "cannot be lowered");
        }
    }

    fn subresources(&self) -> &[&'static str] {
        INSTANTIATE
    }

    fn subresource(&self, _: &str, _: &Value, config: &mut Value) -> Result<(), ApiError> {
        edit_status(config, |config: &mut DeploymentConfig| {
            let (name, spec) = (&config.metadata.name, &config.spec.template.spec);
            if config.spec.paused {
                return Err(bad_request(format!(
                    "deployment config {name} is paused: unset spec.paused first"
                )));
            }
            if let Some(bare) = spec
                .containers
                .iter()
                .chain(&spec.init_containers)
                .find(|it| it.image.trim().is_empty())
            {
                return Err(bad_request(format!(
                    "container {} of {name} has no image yet: import one first",
                    bare.name
                )));
            }
            config
                .status
                .advance_from(config.status.latest_version, "Manual");
            Ok(())
        })
    }
}

/// A container that a trigger feeds is judged as if it had its image.
fn assume_triggered_images(spec: &mut Value) {
    let triggers = spec["triggers"].list().iter();
    let fed = triggers.flat_map(|trigger| trigger["imageChangeParams"]["containerNames"].list());
    let fed: BTreeSet<_> = fed.map(|name| name.text().to_owned()).collect();
    let Some(pod) = spec.pointer_mut("/template/spec") else {
        return;
    };
    for list in CONTAINER_LISTS {
        let containers = pod
            .list_mut(list)
            .iter_mut()
            .filter(|container| fed.contains(container["name"].text()));
        containers.for_each(|container| container.set("image", "triggered"));
    }
}

fn check_spec(spec: Field) {
    spec.needs(&["selector", "template"]);
    spec.with("template", check_template);
    check_label_map(spec);
    let pod = &spec.value["template"]["spec"];
    let containers = CONTAINER_LISTS
        .iter()
        .flat_map(|list| by_name(&pod[list]))
        .collect();
    spec.each("triggers", |trigger| check_trigger(trigger, &containers));
    check_strategy(spec.get("strategy"), &containers);
}

fn names_container(name: Field, containers: &ByName) {
    name.needed().must(
        containers.contains_key(name.text()),
        "the template has no such container",
    );
}

fn check_trigger(trigger: Field, containers: &ByName) {
    if trigger
        .get("type")
        .needed()
        .one_of(&["ConfigChange", "ImageChange", "Manual"])
        .text()
        == "ImageChange"
    {
        let params = trigger.get("imageChangeParams");
        params.get("from").get("kind").one_of(&["ImageStreamTag"]);
        params.get("from").needs(&["name"]);
        params
            .get("containerNames")
            .needed()
            .items()
            .for_each(|name| names_container(name, containers));
    }
}

fn check_strategy(strategy: Field, containers: &ByName) {
    labels(strategy.get("labels"));
    if strategy.get("type").text() == "Custom" {
        strategy.needs(&["customParams"]);
    }
    if strategy.get("type").text() == "Rolling" {
        check_bounds(strategy.get("rollingParams"));
        strategy
            .get("rollingParams")
            .get("mid")
            .forbidden_if(true, "only Recreate has a mid hook");
    }
    for params in ["rollingParams", "recreateParams"] {
        for point in ["pre", "mid", "post"] {
            strategy.get(params).get(point).with("execNewPod", |hook| {
                hook.needs(&["command"]);
                names_container(hook.get("containerName"), containers);
            });
        }
    }
}
