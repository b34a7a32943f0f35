//! The rules of ConfigMaps and Secrets. No message repeats a value, which may be secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use trimtab::resource::{Hooks, ViolationKind, Violations};

use super::edit::Json;
use super::field::Field;
use super::formats::data_key;
use super::ratchet::judge;
use crate::ByteString;

const SIZE_LIMIT: usize = 1 << 20;

pub(crate) struct ConfigMapRules;

impl Hooks for ConfigMapRules {
    fn name(&self) -> &str {
        "configmap"
    }

    fn counts_generations(&self) -> bool {
        false
    }

    fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
        let no_defaults = |_: &mut Value| {};
        judge(object, old, violations, no_defaults, |map, old| {
            let (text, binary) = (map.get("data"), map.get("binaryData"));
            check_size(text, size(text, str::len) + size(binary, decoded_size));
            for (key, value) in text.entries().filter(|entry| binary.has(entry.0)) {
                value.report(
                    ViolationKind::Invalid,
                    format_args!("{key:?} is in binaryData too"),
                );
            }
            check_frozen(map, old);
        });
    }
}

pub(crate) struct SecretRules;

impl Hooks for SecretRules {
    fn name(&self) -> &str {
        "secret"
    }

    fn counts_generations(&self) -> bool {
        false
    }

    fn prepare(&self, secret: &mut Value, _: Option<&Value>) {
        secret.fill("type", "Opaque");
        if let Some(Value::Object(texts)) = secret.unset("stringData") {
            for (key, text) in texts {
                secret.within("data", |data| {
                    data.set(&key, BASE64_STANDARD.encode(text.text()))
                });
            }
        }
    }

    fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
        let defaults = |secret: &mut Value| self.prepare(secret, None);
        judge(object, old, violations, defaults, |secret, old| {
            check_size(secret.get("data"), size(secret.get("data"), decoded_size));
            check_type(secret);
            check_frozen(secret, old);
            old.inspect(|old| secret.get("type").immutable(&old["type"]));
        });
    }
}

fn decoded_size(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}

/// Checks the keys, and adds up the values.
fn size(data: Field, measure: fn(&str) -> usize) -> usize {
    data.entries()
        .inspect(|(key, value)| value.format_of(key, data_key))
        .map(|entry| measure(entry.1.text()))
        .sum()
}

fn check_size(data: Field, size: usize) {
    if size > SIZE_LIMIT {
        data.report(
            ViolationKind::TooLong,
            format_args!("may not be more than {SIZE_LIMIT} bytes, and has {size}"),
        );
    }
}

fn check_frozen(object: Field, old: Option<&Value>) {
    let Some(old) = old.filter(|old| old["immutable"] == true) else {
        return;
    };
    for name in ["immutable", "data", "binaryData"]
        .into_iter()
        .filter(|name| object.value[name] != old[name])
    {
        object.get(name).report(
            ViolationKind::Forbidden,
            "field is immutable when `immutable` is set",
        );
    }
}

fn check_type(secret: Field) {
    let data = secret.get("data");
    let need = |key: &str| {
        if !data.has(key) {
            data.key(key)
                .report(ViolationKind::Required, "a secret of this type needs it");
        }
    };
    let need_json = |key: &str| {
        need(key);
        let is_json = |bytes: ByteString| {
            serde_json::from_slice::<std::collections::BTreeMap<String, serde::de::IgnoredAny>>(
                &bytes.0,
            )
            .is_ok()
        };
        if data.has(key) && !ByteString::decode(data.key(key).text()).is_some_and(is_json) {
            data.key(key)
                .report(ViolationKind::Invalid, "must hold a JSON object");
        }
    };
    match secret.get("type").text() {
        "kubernetes.io/dockercfg" => need_json(".dockercfg"),
        "kubernetes.io/dockerconfigjson" => need_json(".dockerconfigjson"),
        "kubernetes.io/basic-auth" if !data.has("username") && !data.has("password") => {
            ["username", "password"].into_iter().for_each(need);
        }
        "kubernetes.io/ssh-auth" => _ = data.key("ssh-privatekey").needed(),
        "kubernetes.io/tls" => ["tls.crt", "tls.key"].into_iter().for_each(need),
        "kubernetes.io/service-account-token" => {
            secret
                .get("metadata")
                .get("annotations")
                .key("kubernetes.io/service-account.name")
                .needed();
        }
        _ => {}
    }
}
