//! A container's variables, and their expansion in its command.

use std::collections::{BTreeMap, BTreeSet};

use trimtab::resource::Quantity;
use trimtab_api::{Container, EnvVarSource, KeySelector, Pod, ResourceFieldSelector, ResourceList};

use super::runtime::{ContainerConfig, StartError};

pub(super) type Variables = BTreeMap<String, String>;

/// A ConfigMap or Secret of the pod's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reference {
    ConfigMap(String),
    Secret(String),
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::ConfigMap(name) => write!(f, "the ConfigMap {name:?}"),
            Self::Secret(name) => write!(f, "the Secret {name:?}"),
        }
    }
}

/// The sources from which a container's variables get their values.
pub(super) struct EnvSources<'a> {
    pub(super) pod: &'a Pod,
    pub(super) pod_ip: &'a str,
    pub(super) host_ip: &'a str,
    pub(super) capacity: &'a ResourceList,
    /// The referenced objects that exist.
    pub(super) objects: &'a BTreeMap<Reference, Variables>,
    /// The variables that give the directories of the container's mounts.
    pub(super) mounts: Variables,
}

pub(super) fn references(container: &Container) -> BTreeSet<Reference> {
    let keys = container
        .env
        .iter()
        .filter_map(|variable| key_reference(variable.value_from.as_ref()?));
    env_from(container)
        .map(|(reference, ..)| reference)
        .chain(keys.map(|(reference, _)| reference))
        .collect()
}

/// Each object of `envFrom`, with its prefix and whether it is optional.
fn env_from(container: &Container) -> impl Iterator<Item = (Reference, &str, bool)> {
    container.env_from.iter().filter_map(|from| {
        let (reference, source) = match (&from.config_map_ref, &from.secret_ref) {
            (Some(source), _) => (Reference::ConfigMap(source.name.clone()), source),
            (_, source) => (
                Reference::Secret(source.as_ref()?.name.clone()),
                source.as_ref()?,
            ),
        };
        Some((
            reference,
            from.prefix.as_str(),
            source.optional == Some(true),
        ))
    })
}

fn key_reference(source: &EnvVarSource) -> Option<(Reference, &KeySelector)> {
    let config_map = source
        .config_map_key_ref
        .as_ref()
        .map(|key| (Reference::ConfigMap(key.name.clone()), key));
    config_map.or_else(|| {
        source
            .secret_key_ref
            .as_ref()
            .map(|key| (Reference::Secret(key.name.clone()), key))
    })
}

impl EnvSources<'_> {
    pub(super) fn container_config(
        &self,
        container: &Container,
    ) -> Result<ContainerConfig, StartError> {
        let mut env = self.variables(container).map_err(StartError::config)?;
        let expanded = |words: &[String]| {
            words
                .iter()
                .map(|word| expand(word, &env))
                .collect::<Option<_>>()
        };
        let (command, args) = expanded(&container.command)
            .zip(expanded(&container.args))
            .ok_or_else(|| StartError::config(format!("a word of the command {TOO_LONG}")))?;
        let hostname = self
            .pod
            .spec
            .rest
            .get("hostname")
            .and_then(|name| name.as_str().map(str::to_owned));
        env.entry("HOSTNAME".to_owned())
            .or_insert_with(|| hostname.unwrap_or_else(|| self.pod.metadata.name.clone()));
        Ok(ContainerConfig {
            image: container.image.clone(),
            command,
            args,
            env,
            working_dir: container.working_dir.clone(),
        })
    }

    fn variables(&self, container: &Container) -> Result<Variables, String> {
        let mut env = self.mounts.clone();
        for (reference, prefix, optional) in env_from(container) {
            match self.objects.get(&reference) {
                Some(data) => env.extend(
                    data.iter()
                        .map(|(key, value)| (format!("{prefix}{key}"), value.clone())),
                ),
                None if optional => {}
                None => return Err(format!("{reference} does not exist")),
            }
        }
        // Service variables are listed after the container's own, which may use them all the same.
        let is_plain = |variable: &&trimtab_api::EnvVar| variable.value_from.is_none();
        let names = container
            .env
            .iter()
            .map(|variable| variable.name.as_str())
            .collect();
        for variable in container
            .env
            .iter()
            .filter(is_plain)
            .filter(|variable| is_service_link(&variable.name, &names))
        {
            env.entry(variable.name.clone())
                .or_insert_with(|| variable.value.clone());
        }
        for variable in &container.env {
            let value = match &variable.value_from {
                None => expand(&variable.value, &env)
                    .map(Some)
                    .ok_or_else(|| format!("it {TOO_LONG}")),
                Some(source) => self.value_from(source, container),
            };
            let value =
                value.map_err(|cause| format!("the variable {}: {cause}", variable.name))?;
            env.extend(value.map(|value| (variable.name.clone(), value)));
        }
        match env.iter().find(|(_, value)| value.contains('\0')) {
            Some((name, _)) => Err(format!(
                "the variable {name} holds a zero byte, which no process can be given"
            )),
            None => Ok(env),
        }
    }

    /// `None` if an optional source is missing.
    fn value_from(
        &self,
        source: &EnvVarSource,
        container: &Container,
    ) -> Result<Option<String>, String> {
        if let Some(field) = &source.field_ref {
            return self.field(&field.field_path).map(Some);
        }
        if let Some(selector) = &source.resource_field_ref {
            return self.amount(selector, container).map(Some);
        }
        let (reference, selector) =
            key_reference(source).ok_or("this node does not know its kind of valueFrom")?;
        match self
            .objects
            .get(&reference)
            .map(|data| data.get(&selector.key))
        {
            Some(Some(value)) => Ok(Some(value.clone())),
            _ if selector.optional == Some(true) => Ok(None),
            Some(None) => Err(format!(
                "{reference} has no key {:?} that holds text",
                selector.key
            )),
            None => Err(format!("{reference} does not exist")),
        }
    }

    fn field(&self, path: &str) -> Result<String, String> {
        let (metadata, spec) = (&self.pod.metadata, &self.pod.spec);
        let value = match path
            .strip_suffix("']")
            .and_then(|path| path.split_once("['"))
        {
            Some(("metadata.labels", key)) => metadata.labels.get(key).map_or("", String::as_str),
            Some(("metadata.annotations", key)) => {
                metadata.annotations.get(key).map_or("", String::as_str)
            }
            _ => match path {
                "metadata.name" => &metadata.name,
                "metadata.namespace" => &metadata.namespace,
                "metadata.uid" => &metadata.uid,
                "spec.nodeName" | "spec.host" => &spec.node_name,
                "spec.serviceAccountName" => &spec.service_account_name,
                "status.podIP" | "status.podIPs" => self.pod_ip,
                "status.hostIP" | "status.hostIPs" => self.host_ip,
                _ => return Err(format!("the field {path:?} cannot be put into a variable")),
            },
        };
        Ok(value.to_owned())
    }

    fn amount(
        &self,
        selector: &ResourceFieldSelector,
        asking: &Container,
    ) -> Result<String, String> {
        let mut all = self
            .pod
            .spec
            .containers
            .iter()
            .chain(&self.pod.spec.init_containers);
        let container = match selector.container_name.as_str() {
            "" => asking,
            name => all
                .find(|each| each.name == name)
                .ok_or_else(|| format!("there is no container {name:?}"))?,
        };
        let amount = match selector.resource.split_once('.') {
            Some(("requests", name)) => container.resources.requests.get(name),
            Some(("limits", name)) => container
                .resources
                .limits
                .get(name)
                .or_else(|| self.capacity.get(name)),
            _ => return Err(format!("{:?} is no request or limit", selector.resource)),
        };
        let unit = Some(selector.divisor)
            .filter(|unit| !unit.is_zero())
            .unwrap_or(Quantity::from_millis(1000));
        Ok(amount
            .unwrap_or_default()
            .nanos()
            .unsigned_abs()
            .div_ceil(unit.nanos().unsigned_abs())
            .to_string())
    }
}

/// Whether a name is `P_SERVICE_..` or `P_PORT..` for a `P_SERVICE_HOST` among the names.
fn is_service_link(name: &str, names: &BTreeSet<&str>) -> bool {
    let prefixes = ["_SERVICE_", "_PORT"]
        .into_iter()
        .flat_map(|infix| name.match_indices(infix));
    let mut hosts = prefixes.map(|(end, _)| format!("{}_SERVICE_HOST", &name[..end]));
    hosts.any(|host| names.contains(host.as_str()))
}

/// Linux takes no longer argument or variable. The limit also stops values that double at each
/// step.
const LONGEST_VALUE: usize = 128 * 1024;
const TOO_LONG: &str = "is longer than the 128 KiB that a process can be given";

/// Replaces `$(NAME)` where the name is known, and `$$` with `$`. `None` if the result is too long.
fn expand(text: &str, variables: &Variables) -> Option<String> {
    let (mut expanded, mut rest) = (
        String::new(),
        Some(text).filter(|text| text.len() < LONGEST_VALUE)?,
    );
    while let Some((before, after)) = rest
        .split_once('$')
        .filter(|_| expanded.len() < LONGEST_VALUE)
    {
        expanded.push_str(before);
        rest = match after
            .strip_prefix('(')
            .and_then(|inside| inside.split_once(')'))
        {
            Some((name, after)) => {
                match variables.get(name) {
                    Some(value) => expanded.push_str(value),
                    None => expanded.extend(["$(", name, ")"]),
                }
                after
            }
            None => {
                expanded.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    Some(expanded + rest).filter(|expanded| expanded.len() < LONGEST_VALUE)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn variables<const N: usize>(pairs: [(&str, &str); N]) -> Variables {
        pairs
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into()
    }

    fn container_config(container: Value) -> Result<ContainerConfig, String> {
        let container: Container = serde_json::from_value(container).unwrap();
        let mut pod = Pod::new("web", container.clone());
        pod.metadata = pod.metadata.with_label("app", "shop");
        let objects = BTreeMap::from([
            (
                Reference::ConfigMap("settings".into()),
                variables([("MODE", "fast"), ("RAW", "$(MODE)")]),
            ),
            (
                Reference::Secret("login".into()),
                variables([("password", "a b")]),
            ),
        ]);
        let capacity = ResourceList::from([("cpu", Quantity::from_millis(4000))]);
        let sources = EnvSources {
            pod: &pod,
            pod_ip: "127.1.2.3",
            host_ip: "127.0.0.1",
            capacity: &capacity,
            objects: &objects,
            mounts: Variables::new(),
        };
        sources
            .container_config(&container)
            .map_err(|error| error.message)
    }

    #[test]
    fn expansion_follows_kubernetes() {
        let known = variables([("A", "1"), ("REF", "$(A)"), ("EMPTY", "")]);
        for (text, expanded) in [
            ("$(A)-$(A)é", "1-1é"),
            ("$$(A) $$$(A) $$$$(A)", "$(A) $1 $$(A)"),
            ("$(REF)$(EMPTY)", "$(A)"),
            ("$(B) $() $(B$$)", "$(B) $() $(B$$)"),
            ("$A ${A} $(A $", "$A ${A} $(A $"),
            ("$(A$(A))", "$(A$(A))"),
        ] {
            assert_eq!(expand(text, &known).unwrap(), expanded);
        }
    }

    #[test]
    fn variables_come_from_every_source_in_order() {
        let from = |name: &str, source: Value| json!({"name": name, "valueFrom": source});
        let container_config = container_config(json!({
            "command": ["serve", "$(URL)"], "args": ["$(PASSWORD)"],
            "resources": {"requests": {"memory": "1500Ki"}},
            "envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "none", "optional": true}}],
            "env": [
                {"name": "MODE", "value": "$(MODE)er $(IP) $(DB_SERVICE_HOST)"},
                from("IP", json!({"fieldRef": {"fieldPath": "status.podIP"}})),
                from("APP", json!({"fieldRef": {"fieldPath": "metadata.labels['app']"}})),
                from("PASSWORD", json!({"secretKeyRef": {"name": "login", "key": "password"}})),
                from("ABSENT", json!({"secretKeyRef": {"name": "login", "key": "other", "optional": true}})),
                from("CORES", json!({"resourceFieldRef": {"resource": "limits.cpu"}})),
                from("MIB", json!({"resourceFieldRef": {"resource": "requests.memory", "divisor": "1Mi"}})),
                {"name": "URL", "value": "http://$(IP)"},
                {"name": "DB_SERVICE_HOST", "value": "10.0.0.9"},
            ],
        }))
        .unwrap();
        assert_eq!(
            [container_config.command, container_config.args].concat(),
            ["serve", "http://127.1.2.3", "a b"]
        );
        let expected = variables([
            ("APP", "shop"),
            ("CORES", "4"),
            ("DB_SERVICE_HOST", "10.0.0.9"),
            ("HOSTNAME", "web"),
            ("IP", "127.1.2.3"),
            ("MIB", "2"),
            ("MODE", "faster $(IP) 10.0.0.9"),
            ("PASSWORD", "a b"),
            ("RAW", "$(MODE)"),
            ("URL", "http://127.1.2.3"),
        ]);
        assert_eq!(container_config.env, expected);
    }

    #[test]
    fn what_is_missing_or_too_long_is_named() {
        let key = json!({"env": [{"name": "X", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "k"}}}]});
        assert!(
            container_config(key)
                .unwrap_err()
                .starts_with(r#"the variable X: the ConfigMap "settings" has no key "k""#)
        );
        let whole = json!({"envFrom": [{"secretRef": {"name": "none"}}]});
        assert_eq!(
            container_config(whole).unwrap_err(),
            r#"the Secret "none" does not exist"#
        );
        let doubling = vec![json!({"name": "X", "value": "$(X)$(X)"}); 64];
        assert!(
            container_config(json!({"env": doubling}))
                .unwrap_err()
                .contains("128 KiB")
        );
    }
}
