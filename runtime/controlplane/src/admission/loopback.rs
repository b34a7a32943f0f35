//! Kubernetes refuses every loopback endpoint. A store takes those that name a node, since the pods
//! of a real node share its address.

use std::net::IpAddr;

use serde_json::Value;
use trimtab_admission::Attributes;
use trimtab_core::ApiError;
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::{Violation, ViolationKind};

use crate::json::Json;

pub(super) fn check(attributes: &Attributes) -> ApiResult<()> {
    let object = attributes.object.as_ref().unwrap_or(&Value::Null);
    let mut violations = Vec::new();
    for (outer, inner, field) in [
        ("subsets", "addresses", ".ip"),
        ("subsets", "notReadyAddresses", ".ip"),
        ("endpoints", "addresses", ""),
    ] {
        for (group, addresses) in object[outer].list().iter().enumerate() {
            for (index, address) in addresses[inner].list().iter().enumerate() {
                let address = address.get("ip").unwrap_or(address);
                if address
                    .text()
                    .parse()
                    .is_ok_and(|address: IpAddr| address.is_loopback())
                {
                    let path = format!("{outer}[{group}].{inner}[{index}]{field}");
                    let why = format!(
                        "{address}: may not be in the loopback range (127.0.0.0/8, ::1/128)"
                    );
                    violations.push(Violation::new(ViolationKind::Invalid, path, why));
                }
            }
        }
    }
    match violations.is_empty() {
        true => Ok(()),
        false => Err(ApiError::invalid(
            attributes.kind(),
            attributes.key().name(),
            violations,
        )),
    }
}
