//! The Pod Security Standards.

use serde_json::Value;

use crate::json::Json;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    Privileged,
    Baseline,
    Restricted,
}

impl Level {
    pub(super) fn parse(text: &str) -> Option<Self> {
        [Self::Privileged, Self::Baseline, Self::Restricted]
            .into_iter()
            .find(|level| level.as_str() == text)
    }

    pub(super) fn as_str(self) -> &'static str {
        ["privileged", "baseline", "restricted"][self as usize]
    }
}

const CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const SELINUX_TYPES: &str = "container_t container_init_t container_kvm_t container_engine_t";
const VOLUMES: &str = "name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret";
const SYSCTLS: &str = "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.tcp_syncookies net.ipv4.ping_group_range \
    net.ipv4.ip_unprivileged_port_start net.ipv4.ip_local_reserved_ports net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout \
    net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_rmem net.ipv4.tcp_wmem";

fn among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

pub(super) fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers", "ephemeralContainers"]
        .into_iter()
        .flat_map(|list| spec[list].list())
}

/// What a pod or template breaks, in the standards of Kubernetes 1.`minor`.
pub(super) fn faults(pod: &Value, level: Level, minor: u32) -> Vec<String> {
    let mut judge = Judge {
        spec: &pod["spec"],
        faults: Vec::new(),
    };
    if level != Level::Privileged {
        judge.baseline(pod, level, minor);
    }
    if level == Level::Restricted {
        judge.restricted(minor);
    }
    judge.faults
}

struct Judge<'a> {
    spec: &'a Value,
    faults: Vec<String>,
}

fn named<'a>(noun: &str, items: impl Iterator<Item = &'a Value>) -> Option<String> {
    let names: Vec<_> = items.map(|item| item["name"].to_string()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "{noun}{} {}",
            if names.len() == 1 { "" } else { "s" },
            names.join(", ")
        )
    })
}

impl Judge<'_> {
    fn report(&mut self, reason: &str, who: Option<String>, rule: &str) {
        self.faults
            .extend(who.map(|who| format!("{reason} ({})", [&who, rule].join(" ").trim_end())));
    }

    fn each_container(&mut self, reason: &str, rule: &str, breaks: impl Fn(&Value) -> bool) {
        self.report(
            reason,
            named(
                "container",
                containers(self.spec).filter(|container| breaks(container)),
            ),
            rule,
        );
    }

    /// For a field that the security contexts of both pods and containers have.
    fn each_context(&mut self, reason: &str, rule: &str, breaks: impl Fn(&Value) -> bool) {
        let pod = breaks(&self.spec["securityContext"]).then(|| "pod".to_owned());
        let who: Vec<_> = pod
            .into_iter()
            .chain(named(
                "container",
                containers(self.spec).filter(|it| breaks(&it["securityContext"])),
            ))
            .collect();
        self.report(reason, (!who.is_empty()).then(|| who.join(" and ")), rule);
    }

    /// For a field that must be set, on the pod or on every container.
    fn inherited(&mut self, reason: &str, field: &str, rule: &str) {
        if self.spec["securityContext"][field].is_null() {
            let lacking = named(
                "container",
                containers(self.spec).filter(|it| it["securityContext"][field].is_null()),
            );
            self.report(reason, lacking.map(|who| format!("pod or {who}")), rule);
        }
    }

    /// A check that the restricted level tightens is left to that.
    fn baseline(&mut self, pod: &Value, level: Level, minor: u32) {
        let spec = self.spec;
        let is_confined = |profile: &Value| {
            profile.is_null() || among("RuntimeDefault Localhost", profile["type"].text())
        };
        self.each_context(
            "forbidden AppArmor profile",
            "must not set AppArmor profile type to \"Unconfined\"",
            |it| !is_confined(&it["appArmorProfile"]),
        );
        let mut annotations = pod["metadata"]["annotations"]
            .entries()
            .filter(|(key, _)| key.starts_with("container.apparmor.security.beta.kubernetes.io/"));
        let unconfined = annotations.find(|(_, profile)| {
            !matches!(profile.text(), "" | "runtime/default")
                && !profile.text().starts_with("localhost/")
        });
        self.report(
            "forbidden AppArmor profile",
            unconfined.map(|(key, profile)| format!("{key}={profile}")),
            "",
        );
        if level == Level::Baseline || minor < 22 || spec["os"]["name"] == "windows" {
            let adds = |it: &Value| {
                it["securityContext"]["capabilities"]["add"]
                    .texts()
                    .any(|name| !among(CAPABILITIES, name))
            };
            self.each_container(
                "non-default capabilities",
                "must not include further ones in securityContext.capabilities.add",
                adds,
            );
        }
        let shared: Vec<_> = ["hostNetwork", "hostPID", "hostIPC"]
            .into_iter()
            .filter(|field| spec[field] == true)
            .map(|field| format!("{field}=true"))
            .collect();
        self.report(
            "host namespaces",
            (!shared.is_empty()).then(|| shared.join(", ")),
            "",
        );
        if level == Level::Baseline {
            self.report(
                "hostPath volumes",
                named(
                    "volume",
                    spec["volumes"]
                        .list()
                        .iter()
                        .filter(|it| !it["hostPath"].is_null()),
                ),
                "",
            );
        }
        self.each_container("hostPort", "must not use a hostPort", |it| {
            it["ports"]
                .list()
                .iter()
                .any(|port| !port["hostPort"].is_null())
        });
        self.each_container(
            "probe or lifecycle host",
            "must not name a host in a probe or lifecycle handler",
            |it| {
                let actions = [
                    &it["livenessProbe"],
                    &it["readinessProbe"],
                    &it["startupProbe"],
                    &it["lifecycle"]["postStart"],
                    &it["lifecycle"]["preStop"],
                ];
                minor >= 34
                    && actions.iter().any(|action| {
                        !action["httpGet"]["host"].is_null()
                            || !action["tcpSocket"]["host"].is_null()
                    })
            },
        );
        self.each_container(
            "privileged",
            "must not set securityContext.privileged=true",
            |it| it["securityContext"]["privileged"] == true,
        );
        self.each_container(
            "procMount",
            "must not set securityContext.procMount to \"Unmasked\"",
            |it| it["securityContext"]["procMount"] == "Unmasked",
        );
        self.each_context(
            "seLinuxOptions",
            "set forbidden securityContext.seLinuxOptions",
            |it| {
                let options = &it["seLinuxOptions"];
                !options["user"].is_null()
                    || !options["role"].is_null()
                    || options["type"]
                        .as_str()
                        .is_some_and(|name| !among(SELINUX_TYPES, name))
            },
        );
        self.each_context(
            "seccompProfile",
            "must not set securityContext.seccompProfile.type to \"Unconfined\"",
            |it| !is_confined(&it["seccompProfile"]),
        );
        let sysctls: Vec<_> = spec["securityContext"]["sysctls"]
            .list()
            .iter()
            .map(|it| it["name"].text())
            .filter(|name| !among(SYSCTLS, name))
            .collect();
        self.report(
            "forbidden sysctls",
            (!sysctls.is_empty()).then(|| sysctls.join(", ")),
            "",
        );
        self.each_context(
            "hostProcess",
            "must not set securityContext.windowsOptions.hostProcess=true",
            |it| it["windowsOptions"]["hostProcess"] == true,
        );
    }

    fn restricted(&mut self, minor: u32) {
        let spec = self.spec;
        let applies_from =
            |first: u32| minor >= first && (minor < 25 || spec["os"]["name"] != "windows");
        if applies_from(8) {
            let rule = "must set securityContext.allowPrivilegeEscalation=false";
            self.each_container("allowPrivilegeEscalation != false", rule, |it| {
                it["securityContext"]["allowPrivilegeEscalation"] != false
            });
        }
        if applies_from(22) {
            let (reason, rule) = (
                "unrestricted capabilities",
                "must set securityContext.capabilities.drop=[\"ALL\"]",
            );
            self.each_container(reason, rule, |it| {
                !it["securityContext"]["capabilities"]["drop"]
                    .texts()
                    .any(|name| name == "ALL")
            });
            let rule = "may add only \"NET_BIND_SERVICE\" in securityContext.capabilities.add";
            self.each_container(reason, rule, |it| {
                it["securityContext"]["capabilities"]["add"]
                    .texts()
                    .any(|name| name != "NET_BIND_SERVICE")
            });
        }
        let others = spec["volumes"]
            .list()
            .iter()
            .filter(|volume| volume.entries().any(|(source, _)| !among(VOLUMES, source)));
        self.report(
            "restricted volume types",
            named("volume", others),
            "must use an allowed type",
        );
        self.each_context(
            "runAsNonRoot != true",
            "must not set securityContext.runAsNonRoot=false",
            |it| it["runAsNonRoot"] == false,
        );
        self.inherited(
            "runAsNonRoot != true",
            "runAsNonRoot",
            "must set securityContext.runAsNonRoot=true",
        );
        self.each_context("runAsUser=0", "must not set runAsUser=0", |it| {
            minor >= 23 && it["runAsUser"] == 0
        });
        if applies_from(19) {
            self.inherited("seccompProfile", "seccompProfile", "must set securityContext.seccompProfile.type to \"RuntimeDefault\" or \"Localhost\"");
        }
    }
}
