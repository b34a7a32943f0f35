//! The programs of a pod.

use trimtab::resource::{IntOrString, Rest};

use crate::model::declare::{parts, words};
use crate::model::{ResourceRequirements, RestartPolicy};

parts! {
    /// One program of a pod.
    pub struct Container as "core.Container" {
        /// Unique within the pod.
        name: String,
        /// The image to run.
        image: String,
        /// Replaces the image's entry point.
        command: Vec<String>,
        /// The arguments of the entry point.
        args: Vec<String>,
        /// The directory in which it starts.
        working_dir: String,
        /// The ports on which it listens.
        ports: Vec<ContainerPort>,
        /// Whole ConfigMaps and Secrets as variables; `env` wins over them.
        env_from: Vec<EnvFromSource>,
        /// Its variables. A later one wins over an earlier one of the same name.
        env: Vec<EnvVar>,
        /// What it needs and may use.
        resources: ResourceRequirements = ResourceRequirements::default(),
        /// `Always` on an init container makes it a sidecar.
        restart_policy: Option<RestartPolicy>,
        /// Where the pod's volumes appear.
        volume_mounts: Vec<VolumeMount>,
        /// It is restarted when this fails.
        liveness_probe: Option<Box<Probe>>,
        /// It is ready while this passes.
        readiness_probe: Option<Box<Probe>>,
        /// The other probes wait until this has passed.
        startup_probe: Option<Box<Probe>>,
        /// What runs after it starts and before it stops.
        lifecycle: Option<Box<Lifecycle>>,
        /// The file whose content becomes the message of its end.
        termination_message_path: String,
        /// Where the message of its end comes from.
        termination_message_policy: Option<TerminationMessagePolicy>,
        /// `Always`, `IfNotPresent` or `Never`; by default it follows the image's tag.
        image_pull_policy: String,
        /// Its privileges.
        security_context: Option<Box<SecurityContext>>,
    }

    /// A port on which a container listens.
    pub struct ContainerPort as "core.ContainerPort" {
        /// What services and probes may call it.
        name: String,
        /// The port on the pod's address.
        container_port: i32 = 0,
        /// The port that it claims on the node, or 0.
        host_port: i32,
        /// The node's address for `host_port`; empty for all of them.
        #[serde(rename = "hostIP")]
        host_ip: String,
        /// Its protocol.
        protocol: Protocol = Protocol::Tcp,
    }

    /// An environment variable.
    pub struct EnvVar as "core.EnvVar" {
        /// Its name.
        name: String,
        /// Its value, in which `$(NAME)` stands for an earlier variable.
        value: String,
        /// Where its value comes from instead.
        value_from: Option<Box<EnvVarSource>>,
    }

    /// The source of a variable's value. Exactly one is set.
    pub struct EnvVarSource as "core.EnvVarSource" {
        /// A field of the pod.
        field_ref: Option<ObjectFieldSelector>,
        /// A request or limit of a container.
        resource_field_ref: Option<ResourceFieldSelector>,
        /// A key of a ConfigMap.
        config_map_key_ref: Option<KeySelector>,
        /// A key of a Secret.
        secret_key_ref: Option<KeySelector>,
    }

    /// Names a field of the pod.
    pub struct ObjectFieldSelector as "core.ObjectFieldSelector" {
        /// The version in whose terms the path is written.
        api_version: String,
        /// A path such as `metadata.name` or `metadata.labels['app']`.
        field_path: String,
    }

    /// Names a request or limit.
    pub struct ResourceFieldSelector as "core.ResourceFieldSelector" {
        /// Empty for the container that asks.
        container_name: String,
        /// Such as `limits.cpu`.
        resource: String,
        /// The unit of the value; zero means 1.
        divisor: trimtab::resource::Quantity = Default::default(),
    }

    /// Names a key of a ConfigMap or Secret.
    pub struct KeySelector as "core.ConfigMapKeySelector" {
        /// The object's name.
        name: String,
        /// The key.
        key: String,
        /// Whether the object or the key may be missing.
        optional: Option<bool>,
    }

    /// Makes a variable of each key of a ConfigMap or Secret.
    pub struct EnvFromSource as "core.EnvFromSource" {
        /// Put before each key.
        prefix: String,
        /// The ConfigMap.
        config_map_ref: Option<EnvSource>,
        /// The Secret.
        secret_ref: Option<EnvSource>,
    }

    /// Names a whole ConfigMap or Secret.
    pub struct EnvSource as "core.ConfigMapEnvSource" {
        /// The object's name.
        name: String,
        /// Whether it may be missing.
        optional: Option<bool>,
    }

    /// Where a volume appears in a container.
    pub struct VolumeMount as "core.VolumeMount" {
        /// The volume's name.
        name: String,
        /// The path in the container.
        mount_path: String,
        /// Whether writes are refused.
        read_only: bool,
    }

    /// A periodic test of a container. Exactly one action is set, and a stored probe has all its numbers.
    pub struct Probe as "core.Probe" {
        /// Passes on exit code 0.
        exec: Option<ExecAction>,
        /// Passes on a status from 200 to 399.
        http_get: Option<HttpGetAction>,
        /// Passes if the port accepts a connection.
        tcp_socket: Option<TcpSocketAction>,
        /// A gRPC health check.
        grpc: Option<Rest>,
        /// The wait before the first test.
        initial_delay_seconds: i32,
        /// How long one test may take.
        timeout_seconds: i32,
        /// The time between tests.
        period_seconds: i32,
        /// The passes in a row that end a failure.
        success_threshold: i32,
        /// The failures in a row that count.
        failure_threshold: i32,
        /// Replaces the pod's grace period when this probe stops the container.
        termination_grace_period_seconds: Option<i64>,
    }

    /// Runs a program.
    pub struct ExecAction as "core.ExecAction" {
        /// The program and its arguments; there is no shell.
        command: Vec<String>,
    }

    /// Sends an HTTP GET.
    pub struct HttpGetAction as "core.HTTPGetAction" {
        /// The path and query.
        path: String,
        /// A port's number or name.
        port: IntOrString = IntOrString::Int(0),
        /// Empty for the pod's address.
        host: String,
        /// `HTTP` or `HTTPS`.
        scheme: String,
        /// Further headers.
        http_headers: Vec<HttpHeader>,
    }

    /// A header of a request.
    pub struct HttpHeader as "core.HTTPHeader" {
        /// Its name.
        name: String,
        /// Its value.
        value: String = String::new(),
    }

    /// Opens a TCP connection.
    pub struct TcpSocketAction as "core.TCPSocketAction" {
        /// A port's number or name.
        port: IntOrString = IntOrString::Int(0),
        /// Empty for the pod's address.
        host: String,
    }

    /// What runs around a container's program.
    pub struct Lifecycle as "core.Lifecycle" {
        /// Runs just after it starts.
        post_start: Option<LifecycleHandler>,
        /// Runs before it is told to stop.
        pre_stop: Option<LifecycleHandler>,
    }

    /// One action of a lifecycle. Exactly one is set.
    pub struct LifecycleHandler as "core.LifecycleHandler" {
        /// Runs a program.
        exec: Option<ExecAction>,
        /// Sends a request.
        http_get: Option<HttpGetAction>,
        /// Waits.
        sleep: Option<SleepAction>,
    }

    /// Waits for a time.
    pub struct SleepAction as "core.SleepAction" {
        /// How long.
        seconds: i64 = 0,
    }

    /// The privileges of a container.
    pub struct SecurityContext as "core.SecurityContext" {
        /// Whether it is as root on the node.
        privileged: Option<bool>,
        /// Changes to its Linux capabilities.
        capabilities: Option<Capabilities>,
    }

    /// Changes to the usual Linux capabilities.
    pub struct Capabilities as "core.Capabilities" {
        /// Those to grant.
        add: Vec<String>,
        /// Those to take away.
        drop: Vec<String>,
    }
}

words! {
    /// The protocol of a port.
    pub enum Protocol {
        /// TCP.
        #[default]
        Tcp = "TCP",
        /// UDP.
        Udp = "UDP",
        /// SCTP.
        Sctp = "SCTP",
    }

    /// Where the message of a container's end comes from.
    pub enum TerminationMessagePolicy {
        /// Its termination message file.
        #[default]
        File = "File",
        /// That file, or after a failure with none, the end of its log.
        FallbackToLogsOnError = "FallbackToLogsOnError",
    }
}

impl Container {
    /// A container that runs an image as it is.
    pub fn new(name: impl Into<String>, image: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            image: image.into(),
            ..Self::default()
        }
    }

    /// Sets the program and its arguments.
    #[must_use]
    pub fn with_command(mut self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.command = command.into_iter().map(Into::into).collect();
        self
    }

    /// Adds a variable.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push(EnvVar::new(name, value));
        self
    }

    /// Adds a variable for each entry, such as those of a ConfigMap.
    #[must_use]
    pub fn with_envs(
        self,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        entries.into_iter().fold(self, |container, (name, value)| {
            container.with_env(name, value)
        })
    }

    /// Adds a TCP port.
    #[must_use]
    pub fn with_port(mut self, container_port: i32) -> Self {
        self.ports.push(ContainerPort {
            container_port,
            ..ContainerPort::default()
        });
        self
    }
}

impl EnvVar {
    /// A variable with a fixed value.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
            ..Self::default()
        }
    }
}
