//! What a load balancer may say of a service.

use serde_json::{Map, Value};

use super::is_balanced;
use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::{host_name, ip};

pub(super) fn prepare(service: &mut Value, old: Option<&Value>) {
    let has_balancer = is_balanced(&service["spec"]);
    let had_balancer = old.is_some_and(|old| is_balanced(&old["spec"]));
    service.edit("status", |status| {
        if has_balancer {
            status.edit("loadBalancer", fill_modes);
        } else if had_balancer {
            status.set("loadBalancer", Map::new());
        }
    });
}

fn fill_modes(balancer: &mut Value) {
    let addresses = balancer.list_mut("ingress").iter_mut();
    addresses
        .filter(|address| address["ip"].is_string())
        .for_each(|address| address.fill("ipMode", "VIP"));
}

pub(super) fn check(service: Field) {
    let status = service.get("status");
    let balancer = status.get("loadBalancer");
    if !is_balanced(&service.value["spec"]) {
        balancer
            .get("ingress")
            .forbidden_if(true, "may only be used when `spec.type` is 'LoadBalancer'");
        return;
    }
    balancer.each("ingress", |address| {
        address.get("ip").format(ip);
        address.get("hostname").format(host_name);
        address.with("ipMode", |mode| match address.has("ip") {
            true => _ = mode.if_set_one_of(&["Proxy", "VIP"]),
            false => mode.forbidden("may not be specified when `ip` is not set"),
        });
    });
}
