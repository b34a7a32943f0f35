//! Values that have another form in v1beta1, and that several kinds share.

use std::collections::BTreeMap;

use trimtab::convert::Convert;
use trimtab::data;

use crate::model as hub;

/// Gives an empty text its default.
pub(super) fn fill(text: &mut String, default: &str) {
    if text.is_empty() {
        default.clone_into(text);
    }
}

#[data]
#[derive(Convert)]
#[convert(hub = hub::ConditionStatus)]
pub(super) enum ConditionStatus {
    #[convert(path = True)]
    Full,
    #[convert(path = False)]
    None,
    #[default]
    Unknown,
}

/// Amounts by resource, without suffixes.
pub(super) type ResourceMap = BTreeMap<String, Amount>;

#[data]
#[serde(untagged)]
pub(super) enum Amount {
    Integer(i64),
    Decimal(String),
}

pub(super) mod resource_map {
    use trimtab::Result;
    use trimtab::resource::{Quantity, Violation, ViolationKind};

    use super::{Amount, ResourceMap, hub};

    pub(crate) fn down(hub: &hub::ResourceList) -> Result<ResourceMap> {
        let amount = |name, amount: Quantity| {
            if name == "cpu" {
                cores(amount)
            } else {
                Amount::Integer(amount.value())
            }
        };
        Ok(hub
            .iter()
            .map(|(name, quantity)| (name.to_owned(), amount(name, quantity)))
            .collect())
    }

    pub(crate) fn up(old: ResourceMap, _: Option<&hub::ResourceList>) -> Result<hub::ResourceList> {
        old.iter()
            .map(|(name, amount)| Ok((name, quantity(name, amount)?)))
            .collect()
    }

    pub(crate) fn cores(amount: Quantity) -> Amount {
        const NANOS: u128 = 1_000_000_000;
        let (sign, nanos) = (
            if amount.is_negative() { "-" } else { "" },
            amount.nanos().unsigned_abs(),
        );
        let text = format!("{sign}{}.{:09}", nanos / NANOS, nanos % NANOS);
        Amount::Decimal(text.trim_end_matches('0').trim_end_matches('.').to_owned())
    }

    pub(crate) fn quantity(name: &str, amount: &Amount) -> Result<Quantity, Violation> {
        let whole = |number| {
            if name == "memory" {
                Quantity::from_bytes(number)
            } else {
                Quantity::from(number)
            }
        };
        let text = match amount {
            Amount::Integer(number) => return Ok(whole(*number)),
            Amount::Decimal(text) => text,
        };
        let is_plain = text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b"+-.".contains(&byte));
        text.parse().map(whole).ok().or_else(|| text.parse().ok().filter(|_| is_plain)).ok_or_else(|| {
            let message = format!("{text:?} must be a plain decimal number, such as \"0.5\": v1beta1 has no suffixes");
            Violation::new(ViolationKind::Invalid, format_args!("[{name}]"), message)
        })
    }
}

/// Any case is read, and none means TCP.
pub(super) mod protocol {
    use trimtab::{Error, Result};

    use super::hub::Protocol;

    pub(crate) fn down(hub: &Protocol) -> Result<String> {
        Ok(hub.to_string())
    }

    pub(crate) fn up(old: String, _: Option<&Protocol>) -> Result<Protocol> {
        let mut known = [Protocol::Tcp, Protocol::Udp, Protocol::Sctp].into_iter();
        let found =
            known.find(|protocol| old.is_empty() || old.eq_ignore_ascii_case(protocol.as_str()));
        found.ok_or_else(|| Error::new(format!("{old:?} is none of TCP, UDP and SCTP")))
    }
}
