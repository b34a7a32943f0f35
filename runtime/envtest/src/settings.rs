//! What kube-apiserver's flags and our own variables ask for.

use std::net::Ipv4Addr;
use std::path::Path;

use trimtab_controlplane::{Plugin, PluginSet, Upstream};
use trimtab_core::{Error, Result};
use trimtab_server::{Faults, Issuer, SigningKey};

use crate::Flags;
use crate::users::{self, Users};

const CONTROLLERS: &str = "TRIMTAB_ENVTEST_CONTROLLERS";
const FAULTS: &str = "TRIMTAB_ENVTEST_FAULTS";
const SPARE_ADMIN: &str = "TRIMTAB_ENVTEST_SPARE_ADMIN";

/// Flags that change nothing that a suite could see, or that ask for what holds anyway. One that
/// ends in a hyphen stands for all that start so.
const HARMLESS: &str = "advertise-address allow-privileged=true alsologtostderr contention-profiling \
    default-watch-cache-size delete-collection-workers enable-aggregator-routing enable-garbage-collector=true \
    enable-priority-and-fairness endpoint-reconciler-type etcd-compaction-interval external-hostname \
    insecure-bind-address insecure-port=0 kubelet- log- logging-format logtostderr max-mutating-requests-inflight \
    max-requests-inflight min-request-timeout profiling request-timeout service-account-key-file \
    service-account-lookup=true service-node-port-range=30000-32767 shutdown- storage-backend storage-media-type v \
    vmodule watch-cache watch-cache-sizes";

pub(crate) struct Settings {
    pub(crate) upstream: Upstream,
    pub(crate) users: Users,
    pub(crate) issuer: Issuer,
    pub(crate) runs_controllers: bool,
    pub(crate) faults: Option<Faults>,
    /// The flags that matter and are not honoured.
    pub(crate) ignored: Vec<String>,
}

impl Settings {
    pub(crate) fn new(mut flags: Flags, port: u16) -> Result<Self> {
        let mut ignored = Vec::new();
        let upstream = Upstream {
            plugins: plugins(&mut flags, &mut ignored),
            allows_all: allows_all(&mut flags, &mut ignored),
            service_range: service_range(&mut flags, &mut ignored)?,
            port,
        };
        let tokens = flags
            .take("token-auth-file")
            .map(|path| users::read_tokens(Path::new(&path)));
        let users = Users {
            by_token: tokens.transpose()?.unwrap_or_default(),
            allows_anonymous: flags.take("anonymous-auth").as_deref() != Some("false")
                && !upstream.allows_all,
        };
        let issuer = issuer(&mut flags)?;
        let rest = flags
            .rest()
            .filter(|(name, value)| !is_harmless(name, value));
        ignored.extend(rest.map(|(name, value)| format!("--{name}={value}")));
        let seed = variable(FAULTS, "a whole number", |text| text.parse().ok())?;
        let spares_admin = switch(SPARE_ADMIN)?;
        Ok(Self {
            upstream,
            users,
            issuer,
            runs_controllers: switch(CONTROLLERS)?,
            faults: seed.map(|seed| Faults::new(seed, spares_admin)),
            ignored,
        })
    }
}

fn is_harmless(name: &str, value: &str) -> bool {
    HARMLESS
        .split_whitespace()
        .any(|known| match known.split_once('=') {
            Some(pair) => pair == (name, value),
            None => known == name || (known.ends_with('-') && name.starts_with(known)),
        })
}

fn plugins(flags: &mut Flags, ignored: &mut Vec<String>) -> PluginSet {
    let enabled = flags.take_list("enable-admission-plugins");
    let unknown = enabled.iter().filter(|name| Plugin::named(name).is_none());
    ignored.extend(unknown.map(|name| format!("--enable-admission-plugins={name}")));
    let disabled = flags.take_list("disable-admission-plugins");
    let disabled = disabled.iter().filter(|name| !enabled.contains(name));
    disabled
        .filter_map(|name| Plugin::named(name))
        .fold(PluginSet::ALL, PluginSet::without)
}

fn allows_all(flags: &mut Flags, ignored: &mut Vec<String>) -> bool {
    let modes = flags.take_list("authorization-mode");
    let unknown = modes
        .iter()
        .filter(|mode| !["RBAC", "AlwaysAllow"].contains(&mode.as_str()));
    ignored.extend(unknown.map(|mode| format!("--authorization-mode={mode}")));
    modes.is_empty() || modes.iter().any(|mode| mode == "AlwaysAllow")
}

fn service_range(flags: &mut Flags, ignored: &mut Vec<String>) -> Result<(Ipv4Addr, u8)> {
    const NAME: &str = "service-cluster-ip-range";
    let (v6, v4): (Vec<_>, Vec<_>) = flags
        .take_list(NAME)
        .into_iter()
        .partition(|range| range.contains(':'));
    ignored.extend(v6.iter().map(|range| format!("--{NAME}={range}")));
    let text = v4.first().map_or("10.0.0.0/24", String::as_str);
    let parse = || {
        let (network, length) = text.split_once('/')?;
        let length = length
            .parse::<u8>()
            .ok()
            .filter(|length| (1..=30).contains(length))?;
        let network = network.parse::<Ipv4Addr>().ok()?.to_bits() & !(u32::MAX >> length);
        Some((Ipv4Addr::from_bits(network), length))
    };
    parse().ok_or_else(|| {
        Error::new(format!(
            "--{NAME} is {text:?}: give a range such as 10.0.0.0/24"
        ))
    })
}

/// Tokens are checked with the signing key, so `--service-account-key-file` is not read. envtest
/// passes a certificate there.
fn issuer(flags: &mut Flags) -> Result<Issuer> {
    let mut urls = flags.take_list("service-account-issuer");
    urls.extend(urls.is_empty().then(|| Issuer::default().url));
    let audiences = Some(flags.take_list("api-audiences")).filter(|all| !all.is_empty());
    let key = flags.take("service-account-signing-key-file");
    Ok(Issuer {
        url: urls.first().cloned().unwrap_or_default(),
        audiences: audiences.unwrap_or(urls),
        key: key
            .map(|path| SigningKey::read(Path::new(&path)))
            .transpose()?,
    })
}

fn switch(name: &str) -> Result<bool> {
    let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    };
    Ok(variable(name, "true or false", parse)?.unwrap_or(false))
}

fn variable<T>(name: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let text = std::env::var_os(name).filter(|text| !text.is_empty());
    let parse = |text: std::ffi::OsString| {
        text.to_str()
            .and_then(parse)
            .ok_or_else(|| Error::new(format!("{name} is {text:?}: set it to {wanted}")))
    };
    text.map(parse).transpose()
}
