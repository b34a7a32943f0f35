//! The rules of Endpoints and EndpointSlices.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::Value;

use super::PROTOCOLS;
use crate::rules::edit::{Json, count_change};
use crate::rules::field::{Field, PORTS};
use crate::rules::formats::{
    Format, dns_label, dns_subdomain, domain_name, ip, label_key, label_value,
};
use crate::rules::plain::Rules;

pub(crate) const ENDPOINTS: Rules = Rules {
    defaults: |endpoints| {
        let subsets = endpoints.list_mut("subsets").iter_mut();
        subsets
            .flat_map(|subset| subset.list_mut("ports"))
            .for_each(|port| port.fill("protocol", "TCP"));
    },
    check: |endpoints| endpoints.each("subsets", subset),
    ..Rules::without_generations("endpoints")
};

pub(crate) const ENDPOINT_SLICE: Rules = Rules {
    defaults: slice_defaults,
    // Its labels say whose it is.
    prepare: |slice, old| count_change(slice, old, "labels"),
    check: slice,
    check_create: endpoints,
    check_update: |slice, old| {
        slice.get("addressType").immutable(&old["addressType"]);
        if slice.value["endpoints"] != old["endpoints"] {
            endpoints(slice);
        }
    },
    ..Rules::with_generations("endpointslice")
};

/// Kubernetes refuses every loopback address. Here the pods of a real node share its address, which
/// may be one.
fn address(address: Field, has_node: bool) {
    let Ok(parsed) = address.always(ip).text().parse::<IpAddr>() else {
        return;
    };
    let parsed = parsed.to_canonical();
    let (is_link_local, is_link_multicast) = match parsed {
        IpAddr::V4(it) => (it.is_link_local(), it.octets().starts_with(&[224, 0, 0])),
        IpAddr::V6(it) => (
            it.is_unicast_link_local(),
            it.segments()[0] & 0xff0f == 0xff02,
        ),
    };
    address
        .must(!parsed.is_unspecified(), "may not be unspecified")
        .must(
            has_node || !parsed.is_loopback(),
            "may not be in the loopback range (127.0.0.0/8, ::1/128)",
        )
        .must(
            !is_link_local,
            "may not be in the link-local range (169.254.0.0/16, fe80::/10)",
        )
        .must(
            !is_link_multicast,
            "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)",
        );
}

fn subset(subset: Field) {
    if !subset.has("addresses") && !subset.has("notReadyAddresses") {
        subset.required("must specify `addresses` or `notReadyAddresses`");
    }
    for list in ["addresses", "notReadyAddresses"] {
        subset.each(list, |each| {
            address(each.get("ip"), each.has("nodeName"));
            each.get("hostname").format(dns_label);
            each.get("nodeName").if_set(dns_subdomain);
        });
    }
    subset.each("ports", |each| {
        if subset.value["ports"].list().len() > 1 {
            each.needs(&["name"]);
        }
        each.get("port").in_range(PORTS);
        port(each);
    });
}

fn port(port: Field) {
    port.get("name").format(dns_label);
    port.get("protocol").if_set_one_of(&PROTOCOLS);
    port.get("appProtocol").if_set(label_key);
}

fn slice_defaults(slice: &mut Value) {
    for port in slice.list_mut("ports") {
        port.fill("name", "");
        port.fill("protocol", "TCP");
    }
    // Only v1beta1 could write it.
    for endpoint in slice.list_mut("endpoints") {
        endpoint.unset("deprecatedTopology");
    }
}

fn slice(slice: Field) {
    slice
        .get("addressType")
        .needed()
        .one_of(&["FQDN", "IPv4", "IPv6"]);
    let mut names = BTreeSet::new();
    for each in slice.get("ports").at_most(20_000).items() {
        port(each);
        each.get("name")
            .distinct(&mut names, each.get("name").text().to_owned());
    }
}

fn endpoints(slice: Field) {
    for each in slice.get("endpoints").at_most(1000).items() {
        endpoint(each, slice.value["addressType"].text());
    }
}

fn endpoint(endpoint: Field, type_: &str) {
    for each in endpoint.get("addresses").needed().at_most(100).items() {
        match type_ {
            "FQDN" => _ = each.needed().format(domain_name),
            "IPv4" | "IPv6" => {
                address(each, endpoint.has("nodeName"));
                if each
                    .text()
                    .parse()
                    .is_ok_and(|it: IpAddr| it.to_canonical().is_ipv4() != (type_ == "IPv4"))
                {
                    endpoint
                        .get("addresses")
                        .invalid(format_args!("{}: must be an {type_} address", each.value));
                }
            }
            _ => {}
        }
    }
    endpoint.get("hostname").if_set(dns_label);
    endpoint.get("nodeName").if_set(dns_subdomain);
    let hints = endpoint.get("hints");
    for (list, format) in [
        ("forZones", label_value as Format),
        ("forNodes", dns_subdomain),
    ] {
        let mut seen = BTreeSet::new();
        for hint in hints.get(list).at_most(8).items() {
            let name = hint.get("name");
            name.always(format)
                .distinct(&mut seen, name.text().to_owned());
        }
    }
}
