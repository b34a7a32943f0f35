//! The rules of NetworkPolicies.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::PROTOCOLS;
use crate::rules::edit::Json;
use crate::rules::field::{Field, PORTS};
use crate::rules::formats::{cidr, port_name};
use crate::rules::labels;
use crate::rules::plain::Rules;

pub(crate) const NETWORK_POLICY: Rules = Rules {
    defaults: |policy| policy.within("spec", defaults),
    check: |policy| check(policy.get("spec")),
    ..Rules::with_generations("networkpolicy")
};

/// The lists of rules, and what each rule calls its peers.
const DIRECTIONS: [(&str, &str); 2] = [("ingress", "from"), ("egress", "to")];

fn defaults(spec: &mut Value) {
    let types = if spec["egress"].is_null() {
        json!(["Ingress"])
    } else {
        json!(["Ingress", "Egress"])
    };
    spec.fill("policyTypes", types);
    for (direction, _) in DIRECTIONS {
        let rules = spec.list_mut(direction).iter_mut();
        rules
            .flat_map(|rule| rule.list_mut("ports"))
            .for_each(|port| port.fill("protocol", "TCP"));
    }
}

fn check(spec: Field) {
    labels::selector(spec.get("podSelector"));
    for (direction, peers) in DIRECTIONS {
        spec.each(direction, |rule| {
            rule.each("ports", port);
            rule.each(peers, peer);
        });
    }
    let types = spec.get("policyTypes");
    if types.items().count() > 2 {
        return types.invalid("may not specify more than two policyTypes");
    }
    types
        .items()
        .for_each(|type_| _ = type_.if_set_one_of(&["Ingress", "Egress"]));
}

fn port(port: Field) {
    port.get("protocol").if_set_one_of(&PROTOCOLS);
    let (first, last) = (port.get("port"), port.get("endPort"));
    match first.value {
        Value::Null => last.must(false, "may not be specified when `port` is not specified"),
        Value::String(_) => {
            first.always(port_name);
            last.must(false, "may not be specified when `port` is non-numeric")
        }
        _ => last.in_range(PORTS).must(
            last.number() >= first.in_range(PORTS).number(),
            "must be greater than or equal to `port`",
        ),
    };
}

fn peer(peer: Field) {
    labels::selector(peer.get("podSelector"));
    labels::selector(peer.get("namespaceSelector"));
    peer.with("ipBlock", block);
    match (
        peer.has("ipBlock"),
        peer.has("podSelector") || peer.has("namespaceSelector"),
    ) {
        (false, false) => peer.required("must specify a peer"),
        (true, true) => peer.forbidden("may not specify both ipBlock and another peer"),
        _ => {}
    }
}

fn block(block: Field) {
    let Some(whole) = Range::read(block.get("cidr").needed().format(cidr).text()) else {
        return;
    };
    block.each("except", |part| {
        let is_inside =
            Range::read(part.always(cidr).text()).is_none_or(|part| whole.exceeds(&part));
        part.must(is_inside, "must be a strict subset of `cidr`");
    });
}

struct Range {
    is_ipv4: bool,
    /// The address, from the highest bit.
    bits: u128,
    prefix: u32,
}

impl Range {
    fn read(text: &str) -> Option<Self> {
        let (address, prefix) = cidr(text).ok().and(text.split_once('/'))?;
        let address: IpAddr = address.parse().ok()?;
        let bits = match address {
            IpAddr::V4(address) => u128::from(address.to_bits()) << 96,
            IpAddr::V6(address) => address.to_bits(),
        };
        Some(Self {
            is_ipv4: address.is_ipv4(),
            bits,
            prefix: prefix.parse().ok()?,
        })
    }

    fn exceeds(&self, part: &Self) -> bool {
        self.is_ipv4 == part.is_ipv4
            && self.prefix < part.prefix
            && (self.bits ^ part.bits).leading_zeros() >= self.prefix
    }
}
