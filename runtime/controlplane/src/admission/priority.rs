//! The Priority plug-in: gives a pod the priority of its class.

use std::sync::Arc;

use serde_json::Value;
use trimtab_admission::Attributes;
use trimtab_core::Key;
use trimtab_core::backend::{ApiResult, Document};
use trimtab_store::registry::Registry;

use crate::derived::Derived;
use crate::json::Json;

pub(crate) const PRIORITY_CLASSES: &str = "priorityclasses.scheduling.k8s.io";
pub(crate) const SYSTEM_PRIORITIES: [(&str, i64); 2] = [
    ("system-cluster-critical", 2_000_000_000),
    ("system-node-critical", 2_000_001_000),
];

pub(super) struct Priorities {
    default: Derived<Option<Arc<Value>>>,
}

impl Priorities {
    pub(super) fn new() -> Self {
        let lowest_default = |classes: Vec<Document>| {
            let defaults = classes
                .iter()
                .map(Document::shared_value)
                .filter(|class| class["globalDefault"] == true);
            defaults.min_by_key(|class| class["value"].as_i64())
        };
        Self {
            default: Derived::new(PRIORITY_CLASSES, lowest_default),
        }
    }

    fn default_class(&self, registry: &Registry) -> Option<Arc<Value>> {
        (*self.default.get(registry)?).clone()
    }

    /// Where Kubernetes refuses a pod, a store only warns: released programs make such pods there.
    pub(super) fn resolve(
        &self,
        registry: &Registry,
        attributes: &mut Attributes,
        is_strict: bool,
    ) -> ApiResult<()> {
        match self.fill(registry, attributes) {
            Some(why) if is_strict => return Err(attributes.forbidden(why)),
            Some(why) => {
                let warning = format!("Kubernetes refuses this pod: {why}");
                let warnings = &mut attributes.request.warnings;
                warnings.extend((!warnings.contains(&warning)).then_some(warning));
            }
            None => {}
        }
        Ok(())
    }

    /// Gives what Kubernetes has against the pod.
    fn fill(&self, registry: &Registry, attributes: &mut Attributes) -> Option<String> {
        let spec = attributes
            .object
            .as_mut()?
            .get_mut("spec")?
            .as_object_mut()?;
        if let Some(old) = &attributes.old {
            // They cannot change, and a client that replaces the pod never set them.
            for field in ["priority", "preemptionPolicy"] {
                if let Some(value) = old["spec"].get(field).filter(|_| !spec.contains_key(field)) {
                    spec.insert(field.to_owned(), value.clone());
                }
            }
            return None;
        }
        let name = spec.get("priorityClassName").map_or("", Json::text);
        let class = match name {
            "" => self.default_class(registry),
            name => registry
                .peek_at(PRIORITY_CLASSES, &Key::cluster(name))
                .map(|class| class.shared_value()),
        };
        let system = SYSTEM_PRIORITIES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| *value);

        if !name.is_empty() && class.is_none() && system.is_none() {
            return Some(format!("no PriorityClass with name {name} was found"));
        }
        let class = class.as_deref().unwrap_or(&Value::Null);
        let priority = class["value"].as_i64().or(system).unwrap_or(0);
        let policy = class["preemptionPolicy"]
            .as_str()
            .unwrap_or("PreemptLowerPriority");
        let mut objection = None;
        for (field, value) in [
            ("priority", Value::from(priority)),
            ("preemptionPolicy", policy.into()),
        ] {
            match spec.get(field) {
                None => drop(spec.insert(field.to_owned(), value)),
                Some(own) if *own != value => {
                    objection = Some(format!(
                        "spec.{field} is {own}, and its PriorityClass gives {value}; name a class instead"
                    ))
                }
                Some(_) => {}
            }
        }
        if let Some(name) = class["metadata"].get("name") {
            spec.insert("priorityClassName".to_owned(), name.clone());
        }
        objection
    }

    pub(super) fn check_default(
        &self,
        registry: &Registry,
        attributes: &Attributes,
    ) -> ApiResult<()> {
        let is_default = |class: &Option<Value>| {
            class
                .as_ref()
                .is_some_and(|class| class["globalDefault"] == true)
        };
        match self.default_class(registry) {
            Some(other)
                if is_default(&attributes.object)
                    && !is_default(&attributes.old)
                    && other["metadata"]["name"] != attributes.key().name() =>
            {
                let name = other["metadata"]["name"].text();
                Err(attributes.forbidden(format!(
                    "PriorityClass {name} is already marked as default. Only one default can exist"
                )))
            }
            _ => Ok(()),
        }
    }
}
