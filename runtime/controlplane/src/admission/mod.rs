//! The admission chain: kube-apiserver's plug-ins, then policies and webhooks.

mod conversion;
mod defaults;
mod endpoint;
mod expressions;
mod limit_ranger;
mod loopback;
mod matching;
mod plugin;
mod pod_security;
mod policy;
mod priority;
mod quota;
mod review;
mod runtime_class;
mod service_account;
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
use self::plugin::Plugin::*;
pub use self::plugin::{Plugin, PluginSet};
pub(crate) use self::priority::{PRIORITY_CLASSES, SYSTEM_PRIORITIES};
pub use self::webhook::LocalWebhook;
use crate::rbac::{self, Rbac};
use crate::{Options, eviction};

pub(crate) struct Chain {
    options: Options,
    plugins: PluginSet,
    rbac: Rbac,
    priorities: priority::Priorities,
    policies: policy::Policies,
    webhooks: webhook::Webhooks,
}

impl Chain {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            webhooks: webhook::Webhooks::new(&options),
            plugins: options
                .upstream
                .map_or(PluginSet::of_store(options.is_whole), |upstream| {
                    upstream.plugins
                }),
            rbac: Rbac::new(options.upstream.is_some_and(|upstream| upstream.allows_all)),
            options,
            priorities: priority::Priorities::new(),
            policies: policy::Policies::new(),
        }
    }

    fn runs(&self, plugin: Plugin) -> bool {
        self.plugins.has(plugin)
    }

    fn mutate_pod(&self, registry: &Registry, attributes: &mut Attributes) -> ApiResult<()> {
        let is_new = attributes.old.is_none();
        if self.runs(LimitRanger) {
            limit_ranger::fill(registry, attributes)?;
        }
        if is_new && self.runs(ServiceAccount) {
            service_account::fill(registry, attributes)?;
        }
        if self.runs(Priority) {
            self.priorities
                .resolve(registry, attributes, self.options.upstream.is_some())?;
        }
        if self.runs(DefaultTolerationSeconds) {
            defaults::tolerate_lost_nodes(attributes);
        }
        if is_new && self.runs(RuntimeClass) {
            runtime_class::fill(registry, attributes)?;
        }
        Ok(())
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

    fn guards_namespaces(&self) -> bool {
        self.runs(NamespaceLifecycle)
    }

    fn mutate(&self, registry: &Registry, attributes: &mut Attributes) -> ApiResult<()> {
        if !attributes.is_whole() || !attributes.kind().spec().builtin {
            return Ok(());
        }
        let (id, is_new) = (attributes.kind().id(), attributes.old.is_none());
        match (id, attributes.object.as_mut()) {
            ("pods", _) => self.mutate_pod(registry, attributes)?,
            _ if !is_new => {}
            // Simulated nodes, which this process makes, are ready from the start.
            ("nodes", Some(node))
                if self.runs(TaintNodesByCondition)
                    && attributes.request.options.user.is_some() =>
            {
                defaults::taint_new_node(node)
            }
            ("ingresses.networking.k8s.io", Some(ingress)) if self.runs(DefaultIngressClass) => {
                defaults::ingress_class(registry, ingress)
            }
            ("persistentvolumeclaims" | "persistentvolumes", _) => {
                if id == "persistentvolumeclaims" && self.runs(DefaultStorageClass) {
                    storage::default_class(registry, attributes);
                }
                if self.runs(StorageObjectInUseProtection) {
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
                "pods" if self.runs(LimitRanger) => limit_ranger::check_pod(registry, attributes)?,
                "persistentvolumeclaims" => {
                    if self.runs(LimitRanger) {
                        limit_ranger::check_claim(registry, attributes)?;
                    }
                    if self.runs(PersistentVolumeClaimResize) {
                        storage::check_resize(registry, attributes)?;
                    }
                }
                PRIORITY_CLASSES if self.runs(Priority) => {
                    self.priorities.check_default(registry, attributes)?
                }
                "endpoints" | "endpointslices.discovery.k8s.io"
                    if self.options.upstream.is_some() =>
                {
                    loopback::check(attributes)?
                }
                _ => expressions::check(attributes)?,
            }
            if self.runs(PodSecurity) {
                pod_security::check(registry, attributes)?;
            }
        }
        match self.runs(ValidatingAdmissionPolicy) {
            true => self.policies.validate(registry, &self.rbac, attributes),
            false => Ok(()),
        }
    }

    /// Quotas come last and have to wait for a write, so they go the way of webhooks.
    fn has_webhooks(&self, registry: &Registry, attributes: &Attributes) -> bool {
        self.webhooks.may_match(registry, attributes)
            || (self.runs(ResourceQuota) && !quota::covering(registry, attributes).is_empty())
    }

    fn call_mutating<'a>(
        &'a self,
        registry: &'a Registry,
        attributes: &'a mut Attributes,
    ) -> BoxFuture<'a, ApiResult<()>> {
        Box::pin(async move {
            if !self.runs(MutatingAdmissionWebhook) {
                return Ok(());
            }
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
            if self.runs(ValidatingAdmissionWebhook) {
                self.webhooks
                    .validate(self.caller(registry), attributes)
                    .await?;
            }
            match self.runs(ResourceQuota) {
                true => quota::charge(registry, attributes).await,
                false => Ok(()),
            }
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
