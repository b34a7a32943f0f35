//! A container of a manifest.

use trimtab::convert::Convert;
use trimtab::resource::{Quantity, Violation, ViolationKind};
use trimtab::{Result, data};

use super::values::{Amount, ResourceMap, fill, protocol, resource_map};
use crate::model as hub;

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::Container, before_up = Self::settle, after_down = Self::write_both_forms)]
#[convert(lacks(
    env_from,
    restart_policy,
    startup_probe,
    termination_message_policy,
    rest
))]
pub(super) struct Container {
    name: String,
    image: String,
    #[convert(path = command)]
    entrypoint: Vec<String>,
    #[convert(path = args)]
    command: Vec<String>,
    working_dir: String,
    pub(super) ports: Vec<Port>,
    env: Vec<EnvVar>,
    /// The limit, in millicores.
    #[convert(hub_lacks)]
    cpu: i64,
    /// The limit, in bytes.
    #[convert(hub_lacks)]
    memory: i64,
    resources: Resources,
    volume_mounts: Vec<VolumeMount>,
    liveness_probe: Option<Box<Probe>>,
    readiness_probe: Option<Box<Probe>>,
    lifecycle: Option<Box<hub::Lifecycle>>,
    termination_message_path: String,
    #[convert(with = pull_policy)]
    image_pull_policy: String,
    #[convert(hub_lacks)]
    privileged: Option<bool>,
    #[convert(hub_lacks)]
    capabilities: Option<hub::Capabilities>,
    security_context: Option<Box<hub::SecurityContext>>,
}

impl Container {
    /// Fills in defaults, and moves the earlier form of each field to the one that is mapped.
    fn settle(&mut self) -> Result<()> {
        let limits = &mut self.resources.limits;
        limits.extend((self.cpu > 0).then(|| {
            (
                "cpu".to_owned(),
                resource_map::cores(Quantity::from_millis(self.cpu)),
            )
        }));
        limits
            .extend((self.memory > 0).then(|| ("memory".to_owned(), Amount::Integer(self.memory))));
        fill(&mut self.termination_message_path, "/dev/termination-log");
        fill(
            &mut self.image_pull_policy,
            if self.image.ends_with(":latest") {
                "PullAlways"
            } else {
                "PullIfNotPresent"
            },
        );
        // Early writers put an empty set of capabilities on every container.
        let capabilities = self
            .capabilities
            .take()
            .filter(|set| *set != hub::Capabilities::default());
        if self.privileged.is_some() || capabilities.is_some() {
            let context = self.security_context.get_or_insert_default();
            reconcile("privileged", self.privileged, &mut context.privileged)?;
            reconcile("capabilities", capabilities, &mut context.capabilities)?;
        }
        Ok(())
    }

    fn write_both_forms(&mut self) -> Result<()> {
        let limit = |name| resource_map::quantity(name, self.resources.limits.get(name)?).ok();
        // An amount that the earlier form cannot hold exactly would win over the exact one.
        let cpu = limit("cpu").filter(|cpu| Quantity::from_millis(cpu.millis()) == *cpu);
        (self.cpu, self.memory) = (
            cpu.map_or(0, Quantity::millis),
            limit("memory").map_or(0, Quantity::value),
        );
        if let Some(context) = &self.security_context {
            (self.privileged, self.capabilities) =
                (context.privileged, context.capabilities.clone());
        }
        Ok(())
    }
}

fn reconcile<T: PartialEq>(
    name: &str,
    earlier: Option<T>,
    in_context: &mut Option<T>,
) -> Result<(), Violation> {
    match earlier {
        Some(earlier) if in_context.as_ref().is_some_and(|later| *later != earlier) => {
            let message =
                format!("it disagrees with securityContext.{name}: set one, or both alike");
            Err(Violation::new(ViolationKind::Invalid, name, message))
        }
        _ => {
            *in_context = in_context.take().or(earlier);
            Ok(())
        }
    }
}

/// Other names pass as they are.
mod pull_policy {
    use trimtab::Result;

    const POLICIES: [&str; 3] = ["Always", "Never", "IfNotPresent"];

    pub(super) fn down(hub: &str) -> Result<String> {
        Ok(if POLICIES.contains(&hub) {
            format!("Pull{hub}")
        } else {
            hub.to_owned()
        })
    }

    pub(super) fn up(old: String, _: Option<&str>) -> Result<String> {
        Ok(old
            .strip_prefix("Pull")
            .filter(|name| POLICIES.contains(name))
            .unwrap_or(&old)
            .to_owned())
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ResourceRequirements, lacks(rest))]
struct Resources {
    #[convert(with = resource_map)]
    #[schemars(example = serde_json::json!({ "cpu": "0.25", "memory": 1024, "pods": "3" }))]
    limits: ResourceMap,
    #[convert(with = resource_map)]
    #[schemars(example = serde_json::json!({ "cpu": 2 }))]
    requests: ResourceMap,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ContainerPort, lacks(rest))]
pub(super) struct Port {
    name: String,
    pub(super) container_port: i32,
    pub(super) host_port: i32,
    #[serde(rename = "hostIP")]
    host_ip: String,
    #[convert(with = protocol)]
    #[schemars(example = &"UDP")]
    protocol: String,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::EnvVar, lacks(rest), before_up = Self::settle, after_down = Self::settle)]
struct EnvVar {
    name: String,
    /// The earlier form of `name`.
    #[convert(hub_lacks)]
    key: String,
    value: String,
    value_from: Option<Box<EnvVarSource>>,
}

impl EnvVar {
    fn settle(&mut self) -> Result<()> {
        fill(&mut self.name, &self.key);
        self.key.clone_from(&self.name);
        Ok(())
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::EnvVarSource, lacks(resource_field_ref, config_map_key_ref, secret_key_ref, rest))]
struct EnvVarSource {
    field_ref: Option<FieldRef>,
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::ObjectFieldSelector, lacks(rest))]
struct FieldRef {
    #[convert(with = own_version)]
    api_version: String,
    field_path: String,
}

/// A reference to a pod's own field names the version that it is written in, and v1 accepts no other.
mod own_version {
    use trimtab::Result;

    pub(super) fn down(hub: &str) -> Result<String> {
        Ok(if matches!(hub, "" | "v1") {
            "v1beta1"
        } else {
            hub
        }
        .to_owned())
    }

    pub(super) fn up(old: String, _: Option<&str>) -> Result<String> {
        Ok(if matches!(old.as_str(), "" | "v1beta1") {
            "v1".to_owned()
        } else {
            old
        })
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::VolumeMount, lacks(rest), before_up = Self::settle, after_down = Self::settle)]
struct VolumeMount {
    name: String,
    read_only: bool,
    mount_path: String,
    /// The earlier form of `mountPath`.
    #[convert(hub_lacks)]
    path: String,
    /// Ignored.
    #[convert(hub_lacks)]
    mount_type: String,
}

impl VolumeMount {
    fn settle(&mut self) -> Result<()> {
        fill(&mut self.mount_path, &self.path);
        self.path.clone_from(&self.mount_path);
        Ok(())
    }
}

#[data(sparse)]
#[derive(Convert)]
#[convert(hub = hub::Probe, before_up = Self::settle)]
#[convert(lacks(
    grpc,
    period_seconds,
    success_threshold,
    failure_threshold,
    termination_grace_period_seconds,
    rest
))]
struct Probe {
    exec: Option<hub::ExecAction>,
    http_get: Option<hub::HttpGetAction>,
    tcp_socket: Option<hub::TcpSocketAction>,
    initial_delay_seconds: i32,
    timeout_seconds: i32,
    /// Ignored.
    #[convert(hub_lacks)]
    enabled: bool,
    /// Ignored.
    #[convert(hub_lacks)]
    r#type: String,
}

impl Probe {
    fn settle(&mut self) -> Result<()> {
        if self.timeout_seconds == 0 {
            self.timeout_seconds = 1;
        }
        if let Some(request) = &mut self.http_get {
            fill(&mut request.path, "/");
        }
        Ok(())
    }
}
