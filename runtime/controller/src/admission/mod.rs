//! Admission for any kind: an author's function, behind the protocol of Kubernetes' webhooks.
//!
//! A cluster posts the review over HTTPS, and a store hands it over in process.

mod review;

use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use trimtab_core::error::panic_text;
use trimtab_core::resource::{Kind, LabelSelector, Resource, Selector, names};
use trimtab_core::{Error, Result};

pub use self::review::{Operation, Review, UserInfo, Verdict};
use crate::{Access, Cluster, Role};

/// Changes or checks the writes of a kind, which may be anybody's. Add it with `App::admission`.
///
/// It runs on a store and in tests, and on Kubernetes behind `--webhook`. By default it sees every create and
/// update, and a write is refused if its function fails.
///
/// ```
/// use trimtab::admission::{Admission, Operation, Review, Verdict};
/// use trimtab::{kinds::Lease, prelude::*};
///
/// async fn keep(review: Review<Lease>) -> Result<Verdict> {
///     let name = review.object.name().to_owned();
///     Ok(review.deny(format!("{name} is kept; remove its label first")))
/// }
///
/// let kept = Admission::validating("keep.example.com", keep).on([Operation::Delete]).labels("keep");
/// let app = App::new("leases").admission(kept);
/// ```
#[must_use]
pub struct Admission<K> {
    hook: Hook,
    of: PhantomData<fn() -> K>,
}

impl<K> std::fmt::Debug for Admission<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Admission")
            .field("name", &self.hook.name)
            .finish_non_exhaustive()
    }
}

type Judge = dyn Fn(Value, review::Reader) -> BoxFuture<'static, Result<Value>> + Send + Sync;

/// An [`Admission`] without its type.
#[derive(Clone)]
#[doc(hidden)]
#[expect(
    missing_debug_implementations,
    reason = "only the other parts of trimtab name it"
)]
pub struct Hook {
    pub name: &'static str,
    pub kind: Kind,
    pub is_mutating: bool,
    /// The kinds that it may read.
    reads: Vec<Kind>,
    operations: Vec<Operation>,
    labels: String,
    namespace_labels: String,
    ignores_failures: bool,
    timeout: Duration,
    judge: Arc<Judge>,
}

impl<K: Resource> Admission<K> {
    /// A function that may change `review.object` before it is validated and stored.
    ///
    /// The name has at least three parts, as in `sidecar.example.com`. The function may run more than once for a
    /// write, so it should only decide, and leave an object that it has changed already as it is.
    pub fn mutating<F>(
        name: &'static str,
        mutate: impl Fn(Review<K>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Verdict>> + Send + 'static,
    {
        Self::new(name, true, mutate)
    }

    /// A function that sees the object as it would be stored, and allows or denies the write.
    pub fn validating<F>(
        name: &'static str,
        validate: impl Fn(Review<K>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Verdict>> + Send + 'static,
    {
        Self::new(name, false, validate)
    }

    fn new<F>(
        name: &'static str,
        is_mutating: bool,
        decide: impl Fn(Review<K>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Verdict>> + Send + 'static,
    {
        let decide = Arc::new(decide);
        let judge = move |request: Value, reader| {
            let decide = decide.clone();
            async move {
                let review = Review::<K>::read(&request, reader)?;
                let before = serde_json::to_value(&review.object)?;
                decide(review)
                    .await?
                    .into_response(&request["object"], &before, is_mutating)
            }
            .boxed()
        };
        let hook = Hook {
            name,
            kind: K::kind(),
            is_mutating,
            reads: Vec::new(),
            operations: vec![Operation::Create, Operation::Update],
            labels: String::new(),
            namespace_labels: String::new(),
            ignores_failures: false,
            timeout: Duration::from_secs(10),
            judge: Arc::new(judge),
        };
        Self {
            hook,
            of: PhantomData,
        }
    }

    /// Only for these operations.
    pub fn on(mut self, operations: impl IntoIterator<Item = Operation>) -> Self {
        self.hook.operations = Vec::from_iter(operations);
        self
    }

    /// Only for objects that a label selector matches, before or after the write.
    pub fn labels(mut self, selector: impl ToString) -> Self {
        self.hook.labels = selector.to_string();
        self
    }

    /// Only in namespaces that a label selector matches.
    pub fn namespace_labels(mut self, selector: impl ToString) -> Self {
        self.hook.namespace_labels = selector.to_string();
        self
    }

    /// Lets a write pass if the function fails, panics, takes too long or cannot be reached.
    pub fn ignore_failures(mut self) -> Self {
        self.hook.ignores_failures = true;
        self
    }

    /// How long the function may take, from 1 to 30 seconds. The default is 10.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.hook.timeout = timeout;
        self
    }

    /// Lets the function get and list a kind through [`Review::client`], and asks for those rights.
    pub fn reads<R: Resource>(mut self) -> Self {
        self.hook.reads.push(R::kind());
        self
    }

    #[doc(hidden)]
    pub fn into_hook(self) -> Hook {
        self.hook
    }
}

impl Hook {
    pub fn access(&self) -> impl Iterator<Item = Access> {
        self.reads
            .iter()
            .map(|kind| Access::new(Role::Client, kind.clone(), None, &["get", "list"]))
    }

    /// Its entry in a webhook configuration, without `clientConfig`. With namespaces, it is only for those.
    pub fn entry(&self, namespaces: &[String]) -> Result<Value> {
        let unfit = |why: &dyn std::fmt::Display| {
            Error::fatal(format!("the admission {:?}: {why}", self.name))
        };
        if names::check_dns_subdomain(self.name).is_err() || self.name.split('.').count() < 3 {
            return Err(unfit(
                &"its name must be a domain of at least three parts, such as sidecar.example.com",
            ));
        }
        if !(1..=30).contains(&self.timeout.as_secs()) {
            return Err(unfit(&"its timeout must be from 1 to 30 seconds"));
        }
        if self.operations.is_empty() {
            return Err(unfit(&"`on` needs at least one operation"));
        }
        let structured = |text: &str| -> Result<LabelSelector> {
            let selector: Selector = text.parse().map_err(|error| unfit(&error))?;
            selector
                .structured()
                .ok_or_else(|| unfit(&"a webhook's selector cannot have < or >"))
        };
        let watched = Some(namespaces)
            .filter(|names| !names.is_empty())
            .map(|names| format!("kubernetes.io/metadata.name in ({})", names.join(",")));
        // A function that is down must not keep Kubernetes itself from running.
        let spared =
            self.kind.spec().builtin.then(|| {
                "kubernetes.io/metadata.name notin (kube-node-lease,kube-system)".to_owned()
            });
        let terms = Vec::from_iter(
            Some(self.namespace_labels.clone())
                .filter(|text| !text.trim().is_empty())
                .into_iter()
                .chain(watched)
                .chain(spared),
        );
        Ok(json!({
            "name": self.name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": if self.ignores_failures { "Ignore" } else { "Fail" },
            "matchPolicy": "Equivalent",
            "timeoutSeconds": self.timeout.as_secs(),
            "objectSelector": structured(&self.labels)?,
            "namespaceSelector": structured(&terms.join(","))?,
            "rules": [{
                "apiGroups": [self.kind.group()],
                "apiVersions": [self.kind.version()],
                "resources": [self.kind.plural()],
                "operations": self.operations,
            }],
        }))
    }

    /// The `response` to the `request` of an AdmissionReview. An error is for the failure policy.
    pub fn respond(
        &self,
        request: Value,
        cluster: Cluster,
    ) -> BoxFuture<'static, Result<Value, String>> {
        let reader = review::Reader {
            cluster,
            admission: self.name,
            kinds: self.reads.clone(),
        };
        let (judged, name) = (
            AssertUnwindSafe((self.judge)(request, reader)).catch_unwind(),
            self.name,
        );
        Box::pin(async move {
            let response = match judged.await {
                Ok(response) => response.map_err(|error| error.to_string()),
                Err(panic) => Err(format!("it panicked: {}", panic_text(&*panic))),
            };
            response.inspect_err(|why| tracing::warn!("the admission {name} failed: {why}"))
        })
    }
}
