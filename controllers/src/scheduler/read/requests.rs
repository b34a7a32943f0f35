//! The resources, ports and disks of a pod, and the capacity of a node.

use std::collections::BTreeSet;
use std::net::IpAddr;

use trimtab::resource::Quantity;
use trimtab_api::{Container, NodeStatus, Pod, PodSpec, ResourceList, RestartPolicy, Volume};

use super::resize::AllocatedResources;
use crate::scheduler::load::{CPU, Capacity, Disk, Load, MAX_AMOUNT, MEMORY, PODS, Port};

/// For scoring, a container that states no request counts as 100m of cpu and 200Mi of memory.
const SMALL_CONTAINER: [(&str, u64); 2] = [(CPU, 100), (MEMORY, 200 << 20)];

pub(super) fn load(pod: &Pod) -> Load {
    let (spec, allocated) = (&pod.spec, AllocatedResources::of(pod));
    let containers = spec
        .containers
        .iter()
        .chain(&spec.init_containers)
        .map(|container| &container.resources);
    let lists = containers
        .chain(spec.resources.as_deref())
        .map(|each| &each.requests)
        .chain([&spec.overhead]);
    let others: BTreeSet<_> = lists
        .flat_map(ResourceList::iter)
        .map(|(name, _)| name)
        .filter(is_other)
        .collect();
    let others = others
        .into_iter()
        .map(|name| (name.to_owned(), request(spec, &allocated, name, 0)));
    Load {
        cpu: request(spec, &allocated, CPU, 0),
        memory: request(spec, &allocated, MEMORY, 0),
        scored: SMALL_CONTAINER.map(|(name, unstated)| request(spec, &allocated, name, unstated)),
        others: others.filter(|(_, amount)| *amount > 0).collect(),
        ports: ports(spec),
        disks: spec.volumes.iter().flat_map(disks).collect(),
    }
}

pub(super) fn capacity(status: &NodeStatus) -> Capacity {
    let offered = if status.allocatable.is_empty() {
        &status.capacity
    } else {
        &status.allocatable
    };
    let others = offered.iter().filter(|(name, _)| is_other(name));
    Capacity {
        cpu: listed(offered, CPU),
        memory: listed(offered, MEMORY),
        pods: listed(offered, PODS),
        others: others
            .map(|(name, quantity)| (name.to_owned(), amount(name, quantity)))
            .collect(),
    }
}

fn is_other(name: &&str) -> bool {
    ![CPU, MEMORY, PODS].contains(name)
}

fn amount(name: &str, quantity: Quantity) -> u64 {
    u64::try_from(if name == CPU {
        quantity.millis()
    } else {
        quantity.value()
    })
    .unwrap_or(0)
}

fn listed(list: &ResourceList, name: &str) -> Option<u64> {
    list.get(name).map(|quantity| amount(name, quantity))
}

fn is_sidecar(container: &Container) -> bool {
    container.restart_policy == Some(RestartPolicy::Always)
}

/// The most that the pod needs at one time: init containers run one by one, beside the sidecars
/// that came before.
fn request(spec: &PodSpec, allocated: &AllocatedResources<'_>, name: &str, unstated: u64) -> u64 {
    let of = |container: &Container| {
        allocated
            .by_container(container, name)
            .map_or(unstated, |each| amount(name, each))
    };
    let (mut sidecars, mut starting) = (0_u64, 0);
    for container in &spec.init_containers {
        let together = sidecars.saturating_add(of(container));
        starting = together.max(starting);
        if is_sidecar(container) {
            sidecars = together;
        }
    }
    let running = spec
        .containers
        .iter()
        .map(of)
        .fold(sidecars, u64::saturating_add);
    let whole = spec
        .resources
        .as_ref()
        .and_then(|resources| allocated.by_pod(&resources.requests, name));
    let whole = whole.map(|whole| amount(name, whole));
    let overhead = listed(&spec.overhead, name).unwrap_or(0);
    whole
        .unwrap_or(running.max(starting))
        .saturating_add(overhead)
        .min(MAX_AMOUNT)
}

fn ports(spec: &PodSpec) -> Vec<Port> {
    let lasting = spec.containers.iter().chain(
        spec.init_containers
            .iter()
            .filter(|container| is_sidecar(container)),
    );
    let wanted = lasting
        .flat_map(|container| &container.ports)
        .filter(|port| port.host_port > 0);
    let address = |text: &str| match text.parse::<IpAddr>() {
        Ok(address) => (!address.is_unspecified()).then(|| address.to_string()),
        Err(_) => (!text.is_empty()).then(|| text.to_owned()),
    };
    wanted
        .map(|port| Port {
            number: port.host_port,
            protocol: port.protocol,
            address: address(&port.host_ip),
        })
        .collect()
}

fn disks(volume: &Volume) -> impl Iterator<Item = Disk> {
    let gce = volume
        .gce_persistent_disk
        .iter()
        .map(|disk| (format!("gce {}", disk.pd_name), disk.read_only));
    let aws = volume
        .aws_elastic_block_store
        .iter()
        .map(|disk| (format!("aws {}", disk.volume_id), false));
    let iscsi = volume
        .iscsi
        .iter()
        .map(|disk| (format!("iscsi {}", disk.iqn), disk.read_only));
    // Two Ceph images are the same if they have a monitor in common.
    let rbd = volume.rbd.iter().flat_map(|disk| {
        disk.monitors.iter().map(|monitor| {
            (
                format!("rbd {monitor} {} {}", disk.pool, disk.image),
                disk.read_only,
            )
        })
    });
    gce.chain(aws)
        .chain(iscsi)
        .chain(rbd)
        .map(|(id, shared)| Disk { id, shared })
}
