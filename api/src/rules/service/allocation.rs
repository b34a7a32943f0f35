//! Gives services their addresses and node ports, each as a claim in the service's own transaction.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use serde_json::{Value, json};
use trimtab::resource::{Transaction, Violation, ViolationKind};
use trimtab::{ApiError, Key, Kind, Resource};

use super::{has_address, has_health_port, has_node_ports, stored_address};
use crate::Service;
use crate::rules::edit::{Json, keeps_spec};

/// Each try is compared at commit, and a transaction has room for only so many comparisons.
const BLIND_TRIES: usize = 3;

struct Pool {
    folder: &'static str,
    range: RangeInclusive<u32>,
    /// How many at the start are left for those who ask for a fixed one, until nothing else is
    /// free.
    reserved: u32,
    spell: fn(u32) -> String,
}

const ADDRESSES: Pool = Pool {
    folder: "serviceips/",
    range: Ipv4Addr::new(10, 96, 0, 1).to_bits()..=Ipv4Addr::new(10, 96, 255, 254).to_bits(),
    reserved: 256,
    spell: |bits| Ipv4Addr::from_bits(bits).to_string(),
};

const NODE_PORTS: Pool = Pool {
    folder: "nodeports/",
    range: 30000..=32767,
    reserved: 86,
    spell: |port| port.to_string(),
};

/// The range of the ServiceCIDR `kubernetes`, or else the usual one.
fn addresses(transaction: &dyn Transaction) -> Pool {
    static RANGES: LazyLock<Option<Kind>> = LazyLock::new(|| {
        let kind = Kind::external("networking.k8s.io/v1", "ServiceCIDR", "servicecidrs");
        Some(kind.ok()?.cluster_scoped())
    });
    let stated = || {
        let object = transaction.get(RANGES.as_ref()?, &Key::cluster("kubernetes"))?;
        let (network, length) = object["spec"]["cidrs"][0].text().split_once('/')?;
        let length = length
            .parse()
            .ok()
            .filter(|length| (1..=30).contains(length))?;
        let last = u32::MAX.checked_shr(length)?;
        let network = network.parse::<Ipv4Addr>().ok()?.to_bits() & !last;
        Some(Pool {
            range: network + 1..=network + last - 1,
            reserved: if last < 16 {
                0
            } else {
                (last / 16 + 1).clamp(16, 256)
            },
            ..ADDRESSES
        })
    };
    stated().unwrap_or(ADDRESSES)
}

impl Pool {
    fn claim_name(&self, number: u32) -> String {
        format!("{}{}", self.folder, (self.spell)(number))
    }

    fn describe(&self) -> String {
        format!(
            "{}-{}",
            (self.spell)(*self.range.start()),
            (self.spell)(*self.range.end())
        )
    }

    /// `held` are those that the stored service has. It keeps them even if it has no claim and can
    /// get none, since it may be from before its kind had rules.
    fn take(
        &self,
        number: Option<u32>,
        held: &BTreeSet<u32>,
        transaction: &mut dyn Transaction,
    ) -> Result<(), String> {
        let outcome = self.claim(number, transaction);
        if number.is_some_and(|number| held.contains(&number)) {
            Ok(())
        } else {
            outcome
        }
    }

    fn claim(&self, number: Option<u32>, transaction: &mut dyn Transaction) -> Result<(), String> {
        match number.filter(|number| self.range.contains(number)) {
            None => Err(format!("is not in the valid range, {}", self.describe())),
            Some(number) if transaction.claim(&self.claim_name(number)) => Ok(()),
            Some(number) => Err(format!("{} is already allocated", (self.spell)(number))),
        }
    }

    /// Takes any that is free. `own` are those of the same service, which a claim would not refuse.
    fn take_any(
        &self,
        own: &BTreeSet<u32>,
        transaction: &mut dyn Transaction,
    ) -> Result<u32, String> {
        let (first, last) = (self.range.start() + self.reserved, *self.range.end());
        // Random, so that services that are created at once do not all race for the same one.
        let random = || first + (trimtab::random() % u64::from(last - first + 1)) as u32;
        let mut blind = std::iter::repeat_with(random)
            .take(BLIND_TRIES)
            .filter(|number| !own.contains(number));
        if let Some(number) = blind.find(|number| transaction.claim(&self.claim_name(*number))) {
            return Ok(number);
        }
        let (taken, start): (BTreeSet<_>, _) = (
            transaction.claims(self.folder).into_iter().collect(),
            random(),
        );
        let all = (start..=last).chain((*self.range.start()..start).rev());
        let mut free = all
            .filter(|number| !own.contains(number) && !taken.contains(&self.claim_name(*number)));
        let found = free.find(|number| transaction.claim(&self.claim_name(*number)));
        found.ok_or_else(|| format!("all of {} is allocated: delete a service", self.describe()))
    }
}

fn address(spec: &Value) -> Option<u32> {
    spec["clusterIP"].text().parse().ok().map(Ipv4Addr::to_bits)
}

fn port_number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn node_ports(spec: &Value) -> BTreeSet<u32> {
    let ports = spec["ports"]
        .list()
        .iter()
        .filter(|_| has_node_ports(spec))
        .map(|port| &port["nodePort"]);
    ports
        .chain([&spec["healthCheckNodePort"]])
        .filter_map(port_number)
        .collect()
}

fn claims(service: Option<&Value>) -> BTreeSet<String> {
    let Some(spec) = service.map(|service| &service["spec"]) else {
        return BTreeSet::new();
    };
    let ports = node_ports(spec)
        .into_iter()
        .map(|port| NODE_PORTS.claim_name(port));
    ports
        .chain(address(spec).map(|address| ADDRESSES.claim_name(address)))
        .collect()
}

pub(super) fn follow(
    mut service: Option<&mut Value>,
    old: Option<&Value>,
    transaction: &mut dyn Transaction,
) -> Result<(), ApiError> {
    if let Some(service) = service
        .as_deref_mut()
        .filter(|service| !keeps_spec(service, old))
    {
        let outcome = service.get_mut("spec").map_or(Ok(()), |spec| {
            allocate(
                spec,
                old.map_or(&Value::Null, |old| &old["spec"]),
                transaction,
            )
        });
        outcome.map_err(|wrong| {
            ApiError::invalid(
                &Service::kind(),
                service["metadata"]["name"].text(),
                vec![wrong],
            )
        })?;
    }
    claims(old)
        .difference(&claims(service.as_deref()))
        .for_each(|claim| transaction.release(claim));
    Ok(())
}

fn refusal(field: impl std::fmt::Display) -> impl FnOnce(String) -> Violation {
    move |why| Violation::new(ViolationKind::Invalid, field, why)
}

fn allocate(
    spec: &mut Value,
    old: &Value,
    transaction: &mut dyn Transaction,
) -> Result<(), Violation> {
    let held = node_ports(old);
    if has_address(spec) {
        allocate_address(spec, old, transaction).map_err(refusal("spec.clusterIPs"))?;
    }
    if has_node_ports(spec) {
        allocate_node_ports(spec, &held, transaction)?;
    }
    if has_health_port(spec) {
        allocate_health_port(spec, &held, transaction)
            .map_err(refusal("spec.healthCheckNodePort"))?;
    }
    Ok(())
}

fn allocate_address(
    spec: &mut Value,
    old: &Value,
    transaction: &mut dyn Transaction,
) -> Result<(), String> {
    let pool = addresses(transaction);
    match spec["clusterIP"].text() {
        "None" => Ok(()),
        "" => {
            let address = (pool.spell)(pool.take_any(&BTreeSet::new(), transaction)?);
            spec.set("clusterIPs", json!([address]));
            spec.set("clusterIP", address);
            Ok(())
        }
        // As in `Pool::take`, but the text may not even be an address.
        asked if stored_address(old) == asked => pool.claim(address(spec), transaction).or(Ok(())),
        _ => pool.claim(address(spec), transaction),
    }
}

fn allocate_node_ports(
    spec: &mut Value,
    held: &BTreeSet<u32>,
    transaction: &mut dyn Transaction,
) -> Result<(), Violation> {
    let (mut own, allocates) = (
        node_ports(spec),
        spec["allocateLoadBalancerNodePorts"] != false,
    );
    // The same port under another protocol shares its node port.
    let pair = |port: &Value| Some((port["port"].as_i64(), port_number(&port["nodePort"])?));
    let mut twins: BTreeMap<_, _> = spec["ports"].list().iter().rev().filter_map(pair).collect();
    for (index, port) in spec.list_mut("ports").iter_mut().enumerate() {
        let refuse = refusal(format!("spec.ports[{index}].nodePort"));
        if !port["nodePort"].is_null() {
            NODE_PORTS
                .take(port_number(&port["nodePort"]), held, transaction)
                .map_err(refuse)?;
        } else if allocates {
            let twin = twins.get(&port["port"].as_i64()).copied();
            let number = twin
                .map_or_else(|| NODE_PORTS.take_any(&own, transaction), Ok)
                .map_err(refuse)?;
            twins.insert(port["port"].as_i64(), number);
            own.insert(number);
            port.set("nodePort", number);
        }
    }
    Ok(())
}

fn allocate_health_port(
    spec: &mut Value,
    held: &BTreeSet<u32>,
    transaction: &mut dyn Transaction,
) -> Result<(), String> {
    let asked = &spec["healthCheckNodePort"];
    if asked.is_null() {
        let number = NODE_PORTS.take_any(&node_ports(spec), transaction)?;
        spec.set("healthCheckNodePort", number);
        return Ok(());
    }
    if spec["ports"]
        .list()
        .iter()
        .any(|port| port["nodePort"] == *asked)
    {
        return Err(format!("{asked} is already allocated"));
    }
    NODE_PORTS.take(port_number(asked), held, transaction)
}
