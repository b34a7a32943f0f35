//! HTTP routes from outside to services.

use trimtab::{ObjectMeta, Resource};

use super::TypedLocalObjectReference;
use super::declare::{is_unset, parts, words};
use crate::columns::network;
use crate::rules;

/// Routes HTTP requests to services, by host and path.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "networking.k8s.io", version = "v1", builtin)]
#[resource(short = "ing")]
#[resource(hooks = rules::INGRESS)]
#[resource(column(name = "Class", with = |it| it.spec.ingress_class_name.as_deref().unwrap_or("<none>")))]
#[resource(column(name = "Hosts", with = network::hosts))]
#[resource(column(name = "Address", with = network::balancers))]
#[resource(column(name = "Ports", with = |it| if it.spec.tls.is_empty() { "80" } else { "80, 443" }))]
pub struct Ingress {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// Its routes.
    #[serde(default)]
    pub spec: IngressSpec,
    /// Where it is reached.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub status: IngressStatus,
}

/// Says which controller serves the ingresses that name it.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "networking.k8s.io", version = "v1", builtin)]
#[resource(cluster)]
#[resource(hooks = rules::INGRESS_CLASS)]
#[resource(column(name = "Controller", with = |it| &it.spec.controller))]
#[resource(column(name = "Parameters", with = network::parameters))]
pub struct IngressClass {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// The controller and its settings.
    #[serde(default)]
    pub spec: IngressClassSpec,
}

parts! {
    /// The routes of an Ingress.
    pub struct IngressSpec as "networking.IngressSpec" {
        /// Its class.
        ingress_class_name: Option<String>,
        /// Gets what no rule matches.
        default_backend: Option<IngressBackend>,
        /// Its certificates.
        tls: Vec<IngressTls>,
        /// The routes, by host.
        rules: Vec<IngressRule>,
    }

    /// A certificate of an Ingress.
    pub struct IngressTls as "networking.IngressTLS" {
        /// The hosts that it is for.
        hosts: Vec<String>,
        /// The Secret that holds it.
        secret_name: String,
    }

    /// The routes of one host.
    pub struct IngressRule as "networking.IngressRule" {
        /// Its name, which may start with `*.`; by default, any.
        host: String,
        /// Its paths.
        http: Option<HttpIngressRuleValue>,
    }

    /// The paths of one host.
    pub struct HttpIngressRuleValue as "networking.HTTPIngressRuleValue" {
        /// At least one.
        paths: Vec<HttpIngressPath>,
    }

    /// Where the requests for a path go.
    pub struct HttpIngressPath as "networking.HTTPIngressPath" {
        /// The path.
        path: String,
        /// How it is matched. It must be set.
        path_type: Option<PathType>,
        /// Where they go.
        backend: IngressBackend,
    }

    /// Where requests go: exactly one of the two.
    pub struct IngressBackend as "networking.IngressBackend" {
        /// A service.
        service: Option<IngressServiceBackend>,
        /// Another object.
        resource: Option<TypedLocalObjectReference>,
    }

    /// A port of a service.
    pub struct IngressServiceBackend as "networking.IngressServiceBackend" {
        /// The service's name.
        name: String,
        /// The port.
        port: ServiceBackendPort,
    }

    /// A port, by its name or by its number.
    pub struct ServiceBackendPort as "networking.ServiceBackendPort" {
        /// Its name.
        name: String,
        /// Its number.
        number: i32,
    }

    /// Where an Ingress is reached.
    pub struct IngressStatus as "networking.IngressStatus" {
        /// What its load balancer says.
        load_balancer: IngressLoadBalancerStatus,
    }

    /// What the load balancer of an Ingress says.
    pub struct IngressLoadBalancerStatus as "networking.IngressLoadBalancerStatus" {
        /// Its addresses.
        ingress: Vec<IngressLoadBalancerIngress>,
    }

    /// One address of a load balancer.
    pub struct IngressLoadBalancerIngress as "networking.IngressLoadBalancerIngress" {
        /// As a number.
        ip: String,
        /// As a name.
        hostname: String,
    }

    /// The controller of a class of ingresses.
    pub struct IngressClassSpec as "networking.IngressClassSpec" {
        /// Its name, such as `example.com/ingress`. It cannot be changed.
        controller: String,
        /// An object with its settings.
        parameters: Option<IngressClassParametersReference>,
    }

    /// Names the settings of an IngressClass.
    pub struct IngressClassParametersReference as "networking.IngressClassParametersReference" {
        /// The object's group; by default, the core one.
        api_group: Option<String>,
        /// Its kind.
        kind: String,
        /// Its name.
        name: String,
        /// `Namespace` or, by default, `Cluster`.
        scope: Option<String>,
        /// Its namespace, in that scope.
        namespace: Option<String>,
    }
}

words! {
    /// How the path of an Ingress is matched.
    pub enum PathType {
        /// It and all below it.
        #[default]
        Prefix = "Prefix",
        /// Only itself.
        Exact = "Exact",
        /// As the class's controller likes.
        ImplementationSpecific = "ImplementationSpecific",
    }
}
