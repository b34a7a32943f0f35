use serde_json::Value;
use trimtab::ApiError;
use trimtab::resource::{Hooks, Violations};

use super::{Build, BuildConfig, BuildRequest};
use crate::openshift::instantiate::{INSTANTIATE, edit_status, read};
use crate::rules::edit::Json;
use crate::rules::field::{Field, inspect};
use crate::rules::labels::labels;

const STRATEGIES: [(&str, &str); 4] = [
    ("dockerStrategy", "Docker"),
    ("sourceStrategy", "Source"),
    ("customStrategy", "Custom"),
    ("jenkinsPipelineStrategy", "JenkinsPipeline"),
];
const IMAGE_KINDS: [&str; 2] = ["ImageStreamTag", "DockerImage"];

pub(super) struct BuildConfigRules;

impl Hooks for BuildConfigRules {
    fn name(&self) -> &str {
        "buildconfig"
    }

    fn prepare(&self, config: &mut Value, _: Option<&Value>) {
        config.edit("spec", |spec| spec.edit("strategy", name_strategy));
    }

    fn validate(&self, config: &Value, _: Option<&Value>, violations: &mut Violations) {
        inspect(config, violations, |config| {
            let name = config.get("metadata");
            name.get("name").must(
                name.get("name").text().len() <= 63,
                "must fit in a label: at most 63 characters",
            );
            let spec = config.get("spec");
            check_spec(spec);
            spec.each("triggers", |trigger| {
                check_trigger(trigger, &spec.value["strategy"])
            });
        });
    }

    fn subresources(&self) -> &[&'static str] {
        INSTANTIATE
    }

    fn subresource(&self, _: &str, request: &Value, config: &mut Value) -> Result<(), ApiError> {
        let env = read::<Option<_>>(&request["env"])?.unwrap_or_default();
        edit_status(config, |config: &mut BuildConfig| {
            config.status.request(BuildRequest {
                message: "Manually triggered".to_owned(),
                env,
                ..Default::default()
            });
            Ok(())
        })
    }
}

/// A strategy without settings may be given by its type alone, and one with settings by those alone.
fn name_strategy(strategy: &mut Value) {
    for (field, name) in STRATEGIES {
        if strategy["type"] == name {
            strategy.within(field, |_| {});
        } else if strategy[field].is_object() {
            strategy.fill("type", name);
        }
    }
}

pub(super) fn build(build: &Build, old: Option<&Build>, violations: &mut Violations) {
    if old.is_some_and(|old| old.spec != build.spec) {
        violations.invalid("spec", "field is immutable");
    }
    if old.is_some_and(|old| old.status.phase.has_ended() && old.status.phase != build.status.phase)
    {
        violations.invalid("status.phase", "cannot change once the build has ended");
    }
    if old.is_none() {
        let mut json = serde_json::to_value(build).unwrap_or_default();
        json.edit("spec", |spec| spec.edit("strategy", name_strategy));
        inspect(&json, violations, |build| check_spec(build.get("spec")));
    }
}

fn check_image(reference: Field) {
    reference.get("kind").needed().one_of(&IMAGE_KINDS);
    reference.needs(&["name"]);
}

fn check_spec(spec: Field) {
    let strategy = spec.get("strategy");
    strategy.exactly_one_of(&STRATEGIES.map(|each| each.0));
    for (field, _) in STRATEGIES {
        strategy.with(field, |settings| {
            settings.with("from", check_image);
            if field == "sourceStrategy" {
                settings.needs(&["from"]);
            }
        });
    }
    spec.get("output").with("to", check_image);
    labels(spec.get("nodeSelector"));
}

fn check_trigger(trigger: Field, strategy: &Value) {
    if trigger.get("type").needed().text() == "ImageChange" {
        let own = trigger.value["imageChange"].get("from");
        let from = own.or_else(|| {
            STRATEGIES
                .iter()
                .find_map(|each| strategy[each.0].get("from"))
        });
        if from.is_none_or(|from| from["kind"] != "ImageStreamTag") {
            trigger
                .get("imageChange")
                .invalid("its `from`, or else the strategy's, must be an ImageStreamTag");
        }
    }
}
