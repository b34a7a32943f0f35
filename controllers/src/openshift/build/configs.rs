use std::collections::BTreeSet;

use trimtab::prelude::*;
use trimtab_api::ObjectReference;
use trimtab_api::openshift::{Build, BuildCause, BuildConfig, BuildConfigStatus, BuildRequest};

use crate::openshift::{is_taken, names};

/// Makes a Build of each request in a config's status, and asks for the first if a `ConfigChange` trigger does.
#[derive(Controller)]
#[controller(resource = BuildConfig, name = "build-config", resync = "2m")]
#[controller(retry(limit = 60), rate(per_second = 1, burst = 10))]
pub(super) struct BuildConfigs {
    #[controller(verbs(create))]
    builds: Owned<Build>,
    status: StatusWriter<BuildConfig>,
    #[controller(component = "build-controller")]
    events: Recorder,
}

impl Handle for BuildConfigs {
    async fn handle(&self, config: &BuildConfig) -> Result<Outcome> {
        let has = |type_: &str| {
            config
                .spec
                .triggers
                .iter()
                .any(|trigger| trigger.type_ == type_)
        };
        // An image trigger starts the first build by itself.
        let wants_first = has("ConfigChange") && !has("ImageChange");
        let ask = |status: &mut BuildConfigStatus| {
            if wants_first && status.last_version == 0 {
                status.request(BuildRequest {
                    message: "Build configuration change".to_owned(),
                    ..Default::default()
                });
            }
        };
        let config = self.status.update(config, ask).await?;
        for request in &config.status.requests {
            self.create(&config, request).await?;
            self.status
                .update(&config, |status| {
                    status
                        .requests
                        .retain(|left| left.version != request.version)
                })
                .await?;
        }
        Ok(Outcome::done())
    }
}

impl BuildConfigs {
    async fn create(&self, config: &BuildConfig, request: &BuildRequest) -> Result<()> {
        let build = build(config, request);
        let created = self.builds.create(config, &build).await;
        let is_own = || {
            self.builds
                .of(config)
                .iter()
                .any(|own| own.name() == build.name())
        };
        if !(is_taken(&created) && is_own()) {
            created.inspect_err(|error| {
                self.events
                    .warning(config, "FailedCreate", error.to_string())
            })?;
        }
        Ok(())
    }
}

fn build(config: &BuildConfig, request: &BuildRequest) -> Build {
    let (name, number) = (config.name(), request.version.to_string());
    let mut metadata = ObjectMeta::named(names::fitted(
        name,
        &format!("-{number}"),
        names::NAME_LIMIT,
    ));
    metadata.labels = config.metadata.labels.clone();
    metadata.labels.extend(
        ["buildconfig", "openshift.io/build-config.name"]
            .map(|key| (key.to_owned(), names::label_value(name))),
    );
    metadata
        .annotations
        .insert("openshift.io/build.number".to_owned(), number);
    let mut spec = config.spec.build.clone();
    spec.triggered_by = vec![BuildCause {
        message: request.message.clone(),
        ..Default::default()
    }];
    if let Some(settings) = spec.strategy.settings_mut() {
        let given: BTreeSet<_> = request.env.iter().map(|variable| &variable.name).collect();
        settings
            .env
            .retain(|variable| !given.contains(&variable.name));
        settings.env.extend(request.env.iter().cloned());
        if !request.image.is_empty() {
            settings.from = Some(ObjectReference::new("DockerImage", &request.image));
        }
    }
    Build {
        metadata,
        spec,
        ..Build::default()
    }
}
