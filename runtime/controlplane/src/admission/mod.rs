//! The admission chain: kube-apiserver's plug-ins, then policies and webhooks.

mod conversion;
mod endpoint;
mod expressions;
mod limit_ranger;
mod matching;
mod pod_security;
mod policy;
mod priority;
mod review;
mod storage;
mod webhook;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use trimtab_admission::{Attributes, WriteOptions};
use trimtab_core::backend::{Action, ApiResult, Document, Effect, Write, Written};
use trimtab_core::resource::json::to_bytes;
use trimtab_store::registry::{Plugins, Registry};

pub use self::endpoint::{Endpoint, Transport};
pub(crate) use self::priority::{PRIORITY_CLASSES, SYSTEM_PRIORITIES};
pub use self::webhook::LocalWebhook;
use crate::rbac::{self, Rbac};
use crate::{Options, eviction};

pub(crate) struct Chain {
    options: Options,
    rbac: Rbac,
    priorities: priority::Priorities,
    policies: policy::Policies,
    webhooks: webhook::Webhooks,
}

impl Chain {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            webhooks: webhook::Webhooks::new(&options),
            options,
            rbac: Rbac::default(),
            priorities: priority::Priorities::new(),
            policies: policy::Policies::new(),
        }
    }

    fn caller<'a>(&'a self, registry: &'a Registry) -> endpoint::Caller<'a> {
        endpoint::Caller {
            registry,
            rbac: &self.rbac,
            transport: self.options.transport.as_deref(),
        }
    }

    /// A client in this process gets the answer that the API server would give.
    fn access_review(
        &self,
        registry: &Registry,
        write: &Write,
        review: &Value,
    ) -> ApiResult<Written> {
        let mut review = review.clone();
        let status = rbac::access_review(&self.rbac, registry, &review["spec"], None, None)?;
        trimtab_fields::merge_patch(
            &mut review,
            &serde_json::json!({ "metadata": {}, "status": status }),
        );
        let document = Some(Document::from_json(&write.kind, to_bytes(&review))?);
        Ok(Written {
            document,
            effect: Effect::Unchanged,
            warnings: Vec::new(),
        })
    }
}

impl Plugins for Chain {
    fn intercept<'a>(
        &'a self,
        registry: &'a Registry,
        write: &Write,
        options: &'a WriteOptions,
    ) -> Option<BoxFuture<'a, ApiResult<Written>>> {
        match (write.kind.id(), write.subresource.as_deref(), &write.action) {
            ("pods", Some("eviction"), _) => {
                Some(eviction::evict(registry, write.clone(), options).boxed())
            }
            (
                "subjectaccessreviews.authorization.k8s.io"
                | "localsubjectaccessreviews.authorization.k8s.io",
                None,
                Action::Create(review),
            ) => Some(std::future::ready(self.access_review(registry, write, review)).boxed()),
            _ => None,
        }
    }

    fn mutate(&self, registry: &Registry, attributes: &mut Attributes) -> ApiResult<()> {
        match attributes.kind().id() {
            _ if !attributes.is_whole() || !attributes.kind().spec().builtin => {}
            "pods" => {
                limit_ranger::fill(registry, attributes)?;
                self.priorities.resolve(registry, attributes);
            }
            id @ ("persistentvolumeclaims" | "persistentvolumes") if attributes.old.is_none() => {
                if id == "persistentvolumeclaims" {
                    storage::default_class(registry, attributes);
                }
                if self.options.is_whole {
                    storage::protect(attributes);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn validate(&self, registry: &Registry, attributes: &mut Attributes) -> ApiResult<()> {
        if attributes.is_whole() && attributes.kind().spec().builtin {
            match attributes.kind().id() {
                "pods" => limit_ranger::check_pod(registry, attributes)?,
                "persistentvolumeclaims" => {
                    limit_ranger::check_claim(registry, attributes)?;
                    storage::check_resize(registry, attributes)?;
                }
                PRIORITY_CLASSES => self.priorities.check_default(registry, attributes)?,
                _ => expressions::check(attributes)?,
            }
            pod_security::check(registry, attributes)?;
        }
        self.policies.validate(registry, &self.rbac, attributes)
    }

    fn has_webhooks(&self, registry: &Registry, attributes: &Attributes) -> bool {
        self.webhooks.may_match(registry, attributes)
    }

    fn call_mutating<'a>(
        &'a self,
        registry: &'a Registry,
        attributes: &'a mut Attributes,
    ) -> BoxFuture<'a, ApiResult<()>> {
        Box::pin(async move {
            let again = |attributes: &mut Attributes| self.mutate(registry, attributes);
            self.webhooks
                .mutate(self.caller(registry), attributes, again)
                .await
        })
    }

    fn call_validating<'a>(
        &'a self,
        registry: &'a Registry,
        attributes: &'a mut Attributes,
    ) -> BoxFuture<'a, ApiResult<()>> {
        Box::pin(async move {
            self.webhooks
                .validate(self.caller(registry), attributes)
                .await
        })
    }

    fn convert<'a>(
        &'a self,
        registry: &'a Registry,
        webhook: &'a Value,
        objects: Vec<Value>,
        api_version: &'a str,
    ) -> BoxFuture<'a, ApiResult<Vec<Value>>> {
        conversion::convert(self.caller(registry), webhook, objects, api_version).boxed()
    }
}
