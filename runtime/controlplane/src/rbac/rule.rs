//! What a request asks for, and whether a rule of a role allows it.

use serde_json::Value;

use crate::json::Json;

/// What is not given is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    pub resource: &'a str,
    pub subresource: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    /// For a request that is not about objects.
    pub path: &'a str,
}

impl<'a> Access<'a> {
    /// From the `resourceAttributes` or `nonResourceAttributes` of a review.
    pub fn from_json(attributes: &'a Value) -> Self {
        let [verb, group, resource, subresource, namespace, name, path] = [
            "verb",
            "group",
            "resource",
            "subresource",
            "namespace",
            "name",
            "path",
        ]
        .map(|field| attributes[field].text());
        Self {
            verb,
            group,
            resource,
            subresource,
            namespace,
            name,
            path,
        }
    }

    /// As a rule names it, such as `pods/status`.
    pub(super) fn full_resource(&self) -> String {
        [self.resource, self.subresource].join(if self.subresource.is_empty() { "" } else { "/" })
    }

    pub(super) fn is_allowed_by(&self, rule: &Value) -> bool {
        if !rule["verbs"].covers(self.verb) {
            return false;
        }
        if !self.path.is_empty() {
            let covers = |url: &str| {
                url == self.path
                    || (url.ends_with('*') && self.path.starts_with(url.trim_end_matches('*')))
            };
            return rule["nonResourceURLs"].texts().any(covers);
        }
        let covers = |resource: &str| match resource.split_once('/') {
            None => resource == "*" || (resource == self.resource && self.subresource.is_empty()),
            Some((parent, subresource)) => {
                !subresource.is_empty()
                    && subresource == self.subresource
                    && [self.resource, "*"].contains(&parent)
            }
        };
        let names = &rule["resourceNames"];
        rule["apiGroups"].covers(self.group)
            && rule["resources"].texts().any(covers)
            && (names.list().is_empty() || names.texts().any(|name| name == self.name))
    }
}
