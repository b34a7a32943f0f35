//! What a pod takes up on a node, and what a node has left.

use std::collections::BTreeMap;

use trimtab_api::Protocol;

/// What amounts are capped at. No node has this much, so a pod that asks for it fits nowhere.
pub(super) const MAX_AMOUNT: u64 = i64::MAX as u64;

pub(super) const CPU: &str = "cpu";
pub(super) const MEMORY: &str = "memory";
pub(super) const PODS: &str = "pods";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Load {
    /// In thousandths of a core.
    pub(super) cpu: u64,
    pub(super) memory: u64,
    /// As `cpu` and `memory`, but a container that states none counts as a small one.
    pub(super) scored: [u64; 2],
    /// Extended resources, huge pages and ephemeral storage; none is 0.
    pub(super) others: Vec<(String, u64)>,
    pub(super) ports: Vec<Port>,
    pub(super) disks: Vec<Disk>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Port {
    pub(super) number: i32,
    pub(super) protocol: Protocol,
    /// `None` is every address.
    pub(super) address: Option<String>,
}

impl Port {
    fn conflicts_with(&self, other: &Self) -> bool {
        self.number == other.number
            && self.protocol == other.protocol
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Disk {
    /// The type of volume, and the disk's name within it.
    pub(super) id: String,
    /// Whether it may be mounted beside other shared mounts.
    pub(super) shared: bool,
}

impl Disk {
    fn conflicts_with(&self, other: &Self) -> bool {
        self.id == other.id && !(self.shared && other.shared)
    }
}

/// What a node offers. It has no limit on cpu, memory or pods unless it states one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Capacity {
    pub(super) cpu: Option<u64>,
    pub(super) memory: Option<u64>,
    pub(super) pods: Option<u64>,
    pub(super) others: BTreeMap<String, u64>,
}

/// The sum of the loads on a node. It is wide, so that taking a capped amount away again is exact.
#[derive(Debug, Default)]
pub(super) struct Usage {
    pods: u32,
    cpu: u128,
    memory: u128,
    scored: [u128; 2],
    others: BTreeMap<String, u128>,
    ports: Vec<Port>,
    disks: Vec<Disk>,
}

impl Usage {
    pub(super) fn is_empty(&self) -> bool {
        self.pods == 0
    }

    pub(super) fn add(&mut self, load: &Load) {
        self.pods += 1;
        self.adjust(load, u128::saturating_add);
        self.ports.extend_from_slice(&load.ports);
        self.disks.extend_from_slice(&load.disks);
    }

    pub(super) fn remove(&mut self, load: &Load) {
        self.pods = self.pods.saturating_sub(1);
        self.adjust(load, u128::saturating_sub);
        remove_once(&mut self.ports, &load.ports);
        remove_once(&mut self.disks, &load.disks);
    }

    fn adjust(&mut self, load: &Load, by: fn(u128, u128) -> u128) {
        let adjust = |sum: &mut u128, amount: u64| *sum = by(*sum, amount.into());
        adjust(&mut self.cpu, load.cpu);
        adjust(&mut self.memory, load.memory);
        self.scored
            .iter_mut()
            .zip(load.scored)
            .for_each(|(sum, amount)| adjust(sum, amount));
        for (name, amount) in &load.others {
            adjust(self.others.entry(name.clone()).or_default(), *amount);
        }
    }

    pub(super) fn has_port_conflict(&self, load: &Load) -> bool {
        load.ports
            .iter()
            .any(|port| self.ports.iter().any(|used| used.conflicts_with(port)))
    }

    pub(super) fn has_disk_conflict(&self, load: &Load) -> bool {
        load.disks
            .iter()
            .any(|disk| self.disks.iter().any(|used| used.conflicts_with(disk)))
    }

    /// The resources of which too little is left. One that the pod does not ask for is never short.
    pub(super) fn shortages<'a>(
        &self,
        load: &'a Load,
        capacity: &Capacity,
    ) -> impl Iterator<Item = &'a str> {
        let usual = [
            (PODS, 1, self.pods.into(), capacity.pods),
            (CPU, load.cpu, self.cpu, capacity.cpu),
            (MEMORY, load.memory, self.memory, capacity.memory),
        ];
        let others = load.others.iter().map(|(name, asked)| {
            let (used, limit) = (self.others.get(name), capacity.others.get(name));
            (
                name.as_str(),
                *asked,
                used.copied().unwrap_or(0),
                Some(limit.copied().unwrap_or(0)),
            )
        });
        usual
            .into_iter()
            .chain(others)
            .filter_map(|(name, asked, used, limit)| {
                let exceeded = limit.is_some_and(|limit| used + u128::from(asked) > limit.into());
                (asked >= MAX_AMOUNT || (asked > 0 && exceeded)).then_some(name)
            })
    }

    /// From 0 to 10: the share of cpu and memory that stays free once `load` is added.
    pub(super) fn least_requested(&self, load: &Load, capacity: &Capacity) -> u8 {
        let cpu = free_tenths(self.scored[0] + u128::from(load.scored[0]), capacity.cpu);
        let memory = free_tenths(self.scored[1] + u128::from(load.scored[1]), capacity.memory);
        (cpu + memory) / 2
    }
}

fn free_tenths(asked: u128, capacity: Option<u64>) -> u8 {
    let capacity = u128::from(capacity.unwrap_or(0));
    (capacity.saturating_sub(asked) * 10)
        .checked_div(capacity)
        .unwrap_or(0) as u8
}

fn remove_once<T: PartialEq>(from: &mut Vec<T>, items: &[T]) {
    for item in items {
        if let Some(place) = from.iter().position(|each| each == item) {
            from.swap_remove(place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn least_requested_is_the_mean_of_the_free_tenths() {
        let table = [
            ((0, 4000), (0, 10000), 10),
            ((3000, 4000), (5000, 10000), 3),
            ((3000, 6000), (5000, 10000), 5),
            ((6000, 10000), (5000, 20000), 5),
            ((6000, 4000), (0, 10000), 5),
            ((100, 0), (100, 0), 0),
        ];
        for (cpu, memory, score) in table {
            let half = Load {
                scored: [cpu.0 / 2, memory.0 / 2],
                ..Load::default()
            };
            let capacity = Capacity {
                cpu: Some(cpu.1),
                memory: Some(memory.1),
                ..Capacity::default()
            };
            let mut usage = Usage::default();
            usage.add(&half);
            assert_eq!(
                usage.least_requested(&half, &capacity),
                score,
                "{cpu:?} {memory:?}"
            );
        }
    }
}
