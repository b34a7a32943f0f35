//! IP addresses and CIDR ranges.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::budget::shortened;
use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::Val;

pub(super) fn call<'a>(
    name: &str,
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    Ok(match (name, arguments) {
        (_, [Val::String(text)]) => {
            let read = read(name, text)?;
            meter.charge_text(text.len())?;
            read
        }
        (_, [Val::Ip(address)]) => describe(name, *address)?,
        ("ip", [Val::Cidr(address, _)]) => Val::Ip(*address),
        ("prefixLength", [Val::Cidr(_, bits)]) => Val::Int((*bits).into()),
        ("masked", [Val::Cidr(address, bits)]) => Val::Cidr(masked(*address, *bits), *bits),
        ("containsIP" | "containsCIDR", [Val::Cidr(range, bits), inner]) => {
            let (inner, inner_bits) = match (name, inner) {
                ("containsIP", Val::Ip(address)) => (*address, u8::MAX),
                ("containsIP", Val::String(text)) => (ip(text)?, u8::MAX),
                ("containsCIDR", Val::Cidr(address, bits)) => (*address, *bits),
                ("containsCIDR", Val::String(text)) => cidr(text)?,
                _ => return Err(Error::NoOverload),
            };
            Val::Bool(inner_bits >= *bits && masked(inner, *bits) == masked(*range, *bits))
        }
        _ => return Err(Error::NoOverload),
    })
}

fn read(name: &str, text: &str) -> EvalResult<Val<'static>> {
    Ok(Val::Bool(match name {
        "ip" => return ip(text).map(Val::Ip),
        "cidr" => return cidr(text).map(|(address, bits)| Val::Cidr(address, bits)),
        "ip.isCanonical" => ip(text)?.to_string() == text,
        "isIP" => ip(text).is_ok(),
        "isIPv4" => ip(text).is_ok_and(|address| address.is_ipv4()),
        "isIPv6" => ip(text).is_ok_and(|address| address.is_ipv6()),
        "isCIDR" => cidr(text).is_ok(),
        "isCIDRv4" => cidr(text).is_ok_and(|(address, _)| address.is_ipv4()),
        "isCIDRv6" => cidr(text).is_ok_and(|(address, _)| address.is_ipv6()),
        _ => return Err(Error::NoOverload),
    }))
}

fn describe(name: &str, address: IpAddr) -> EvalResult<Val<'static>> {
    let (is_link_local, is_link_local_multicast) = match address {
        IpAddr::V4(address) => (
            address.is_link_local(),
            address.octets().starts_with(&[224, 0, 0]),
        ),
        IpAddr::V6(address) => (
            address.is_unicast_link_local(),
            address.segments()[0] & 0xff0f == 0xff02,
        ),
    };
    Ok(Val::Bool(match name {
        "family" => return Ok(Val::Int(if address.is_ipv4() { 4 } else { 6 })),
        "isUnspecified" => address.is_unspecified(),
        "isLoopback" => address.is_loopback(),
        "isLinkLocalUnicast" => is_link_local,
        "isLinkLocalMulticast" => is_link_local_multicast,
        "isGlobalUnicast" => {
            let is_special =
                address.is_unspecified() || address.is_loopback() || address.is_multicast();
            !is_special && !is_link_local && address != Ipv4Addr::BROADCAST
        }
        _ => return Err(Error::NoOverload),
    }))
}

/// Kubernetes refuses an IPv4 address in the form of IPv6.
fn ip(text: &str) -> EvalResult<IpAddr> {
    let address = text
        .parse()
        .ok()
        .filter(|address: &IpAddr| address.to_canonical() == *address);
    address.ok_or_else(|| {
        failed(format!(
            "IP Address {:?} parse error during conversion from string",
            shortened(text, 256)
        ))
    })
}

fn cidr(text: &str) -> EvalResult<(IpAddr, u8)> {
    let parts = text.split_once('/').and_then(|(address, digits)| {
        Some((
            ip(address).ok()?,
            digits
                .parse::<u8>()
                .ok()
                .filter(|bits| bits.to_string() == digits)?,
        ))
    });
    let parts = parts.filter(|(address, bits)| *bits <= if address.is_ipv4() { 32 } else { 128 });
    parts.ok_or_else(|| failed("network address parse error during conversion from string"))
}

fn masked(address: IpAddr, bits: u8) -> IpAddr {
    match address {
        IpAddr::V4(it) => {
            Ipv4Addr::from_bits(it.to_bits() & !u32::MAX.unbounded_shr(bits.into())).into()
        }
        IpAddr::V6(it) => {
            Ipv6Addr::from_bits(it.to_bits() & !u128::MAX.unbounded_shr(bits.into())).into()
        }
    }
}
