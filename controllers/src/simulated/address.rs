//! The addresses of simulated pods.

use std::net::Ipv4Addr;

use trimtab::Object;
use trimtab_api::{IpAddress, Pod, PodStatus};

/// 240.0.0.0/4 is reserved, so nothing that is sent there reaches a machine.
const NETWORK: u32 = 0xf000_0000;
/// All but the network's first and last address.
const HOSTS: u64 = (1 << 28) - 2;

/// FNV-1a, which is the same in every release.
fn address(pod: &Pod) -> Ipv4Addr {
    let bytes = [pod.namespace(), "/", pod.name()]
        .into_iter()
        .flat_map(str::bytes);
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    Ipv4Addr::from(NETWORK + 1 + (hash % HOSTS) as u32)
}

pub(super) fn write(pod: &Pod, status: &mut PodStatus) {
    if status.pod_ip.is_empty() {
        status.pod_ip = address(pod).to_string();
        status.pod_ips = vec![IpAddress {
            ip: status.pod_ip.clone(),
            ..IpAddress::default()
        }];
    }
}
