//! Kinds that somebody else defines, and that have no Rust type.

use super::{Kind, KindSpec};
use crate::error::{Error, Result};
use crate::resource::names;

impl Kind {
    /// A namespaced kind that somebody else defines, such as
    /// `("cert-manager.io/v1", "Certificate", "certificates")`.
    ///
    /// `manifests` writes no definition for it, and a store keeps whatever fields its objects have.
    pub fn external(api_version: &str, name: &str, plural: &str) -> Result<Self> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let checks = [
            (
                "group",
                group,
                if api_version == version {
                    Ok(())
                } else {
                    names::check_dns_subdomain(group)
                },
            ),
            ("version", version, names::check_dns_label(version)),
            (
                "kind",
                name,
                names::check_dns_label(&name.to_ascii_lowercase()),
            ),
            ("plural", plural, names::check_dns_label(plural)),
        ];
        for (part, text, check) in checks {
            check.map_err(|rule| Error::fatal(format!("the {part} {text:?} {rule}")))?;
        }
        Ok(Self::from_spec(KindSpec {
            group: group.to_owned(),
            version: version.to_owned(),
            name: name.to_owned(),
            plural: plural.to_owned(),
            namespaced: true,
            builtin: true,
            ..KindSpec::default()
        }))
    }

    /// The same kind, outside namespaces.
    #[must_use]
    pub fn cluster_scoped(&self) -> Self {
        Self::from_spec(KindSpec {
            namespaced: false,
            ..self.spec().clone()
        })
    }

    /// The same kind, with the status subresource.
    #[must_use]
    pub fn with_status(&self) -> Self {
        Self::from_spec(KindSpec {
            has_status: true,
            ..self.spec().clone()
        })
    }
}
