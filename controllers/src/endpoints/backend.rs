//! How a Service and its pods read in either form of endpoints.

use std::collections::BTreeMap;
use std::net::IpAddr;

use trimtab::Object;
use trimtab::resource::{Rest, Selector};
use trimtab_api::{
    AddressType, EndpointPort, IntOrString, Pod, RestartPolicy, Service, ServicePort, ServiceType,
};

const HEADLESS: &str = "service.kubernetes.io/headless";

/// `None` if the Service's endpoints are left to the user.
pub(super) fn selector(service: &Service) -> Option<Selector> {
    let spec = &service.spec;
    let selects = !spec.selector.is_empty() && spec.type_ != ServiceType::ExternalName;
    selects.then(|| Selector::from_labels(&spec.selector).ok())?
}

pub(super) fn can_be_endpoint(pod: &Pod) -> bool {
    !pod.status.pod_ip.is_empty() && !pod.status.phase.has_ended()
}

fn text(rest: &Rest, name: &str) -> Option<String> {
    Some(rest.get(name)?.as_str()?.to_owned()).filter(|text| !text.is_empty())
}

/// A Service, with what its type does not model read once.
pub(super) struct Frontend<'a> {
    pub(super) service: &'a Service,
    /// At least one, and the primary first.
    pub(super) families: Vec<AddressType>,
    pub(super) publishes_unready: bool,
    app_protocols: Vec<Option<String>>,
}

impl<'a> Frontend<'a> {
    pub(super) fn of(service: &'a Service) -> Self {
        let rest = &service.spec.rest;
        let families = (rest.get("ipFamilies"))
            .and_then(|list| serde_json::from_value::<Vec<AddressType>>(list).ok())
            .filter(|families| !families.is_empty());
        let ports = service.spec.ports.iter();
        Self {
            service,
            families: families.unwrap_or_else(|| vec![AddressType::Ipv4]),
            publishes_unready: rest.get("publishNotReadyAddresses") == Some(true.into()),
            app_protocols: ports.map(|port| text(&port.rest, "appProtocol")).collect(),
        }
    }

    /// The Service's own labels, the mark of a headless one, and `more`.
    pub(super) fn labels(&self, more: &[(&str, &str)]) -> BTreeMap<String, String> {
        let mut labels = self.service.metadata.labels.clone();
        labels.remove(HEADLESS);
        let is_headless = matches!(self.service.spec.cluster_ip.as_str(), "" | "None");
        let added = (more.iter().copied()).chain(is_headless.then_some((HEADLESS, "")));
        labels.extend(added.map(|(key, value)| (key.to_owned(), value.to_owned())));
        labels
    }

    /// A port whose name the pod lacks is left out.
    pub(super) fn ports(&self, pod: &Pod) -> Vec<EndpointPort> {
        let ports = self.service.spec.ports.iter().zip(&self.app_protocols);
        let resolved = ports.filter_map(|(port, app_protocol)| {
            Some(EndpointPort {
                name: port.name.clone(),
                port: target_port(port, pod)?,
                protocol: port.protocol,
                app_protocol: app_protocol.clone(),
                ..EndpointPort::default()
            })
        });
        resolved.collect()
    }

    /// Only the Service that a pod names as its subdomain gives its host name.
    pub(super) fn hostname(&self, pod: &Pod) -> Option<String> {
        let rest = &pod.spec.rest;
        (text(rest, "subdomain")? == self.service.name()).then(|| text(rest, "hostname"))?
    }
}

fn target_port(port: &ServicePort, pod: &Pod) -> Option<i32> {
    let name = match &port.target_port {
        IntOrString::Int(0) => return Some(port.port),
        IntOrString::Int(number) => return Some(*number),
        IntOrString::String(name) => name,
    };
    let sidecars = (pod.spec.init_containers.iter())
        .filter(|container| container.restart_policy == Some(RestartPolicy::Always));
    let mut offered = (pod.spec.containers.iter().chain(sidecars)).flat_map(|each| &each.ports);
    let found = offered.find(|each| each.name == *name && each.protocol == port.protocol)?;
    Some(found.container_port)
}

/// The pod's address of a family, in canonical form.
pub(super) fn address(pod: &Pod, family: AddressType) -> Option<String> {
    let others = pod.status.pod_ips.iter().map(|address| &address.ip);
    let mut addresses = (std::iter::once(&pod.status.pod_ip).chain(others))
        .filter_map(|text| text.parse::<IpAddr>().ok());
    let found = addresses.find(|address| address.is_ipv6() == (family == AddressType::Ipv6))?;
    Some(found.to_string())
}

pub(super) fn node_name(pod: &Pod) -> Option<String> {
    Some(pod.spec.node_name.clone()).filter(|name| !name.is_empty())
}
