//! What the API server does for one kind beyond the routes that every kind has.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;

use serde_json::Value;
use tokio::io::AsyncRead;

use super::api_error::ApiError;
use super::{Key, Kind};

/// The bytes of a request or an answer, as they come.
pub type ByteStream = Pin<Box<dyn AsyncRead + Send>>;

type StreamFuture = Pin<Box<dyn Future<Output = Result<ByteStream, ApiError>> + Send>>;
pub type StreamFn = Arc<dyn Fn(StreamRequest) -> StreamFuture + Send + Sync>;
pub type ValueFn = fn(&str) -> Option<String>;
pub type RightsFn = fn(&Value) -> Vec<String>;
pub type UsesFn = fn(&Value, &str) -> bool;

/// A kind's own routes and access rules. Several for one kind add up.
#[derive(Clone)]
pub struct Serving {
    #[doc(hidden)]
    pub kind: Kind,
    #[doc(hidden)]
    pub streams: Vec<(&'static str, StreamFn)>,
    #[doc(hidden)]
    pub requests: Vec<(&'static str, Kind)>,
    #[doc(hidden)]
    pub flat_fields: Vec<(&'static str, &'static str, ValueFn)>,
    #[doc(hidden)]
    pub flat_items: Option<&'static str>,
    #[doc(hidden)]
    pub returns_deleted: bool,
    #[doc(hidden)]
    pub node_rules: Vec<NodeRule>,
    #[doc(hidden)]
    pub admin_only: Vec<RightsFn>,
}

impl std::fmt::Debug for Serving {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Serving")
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

impl Serving {
    /// Nothing special yet.
    pub fn of(kind: Kind) -> Self {
        Self {
            kind,
            streams: Vec::new(),
            requests: Vec::new(),
            flat_fields: Vec::new(),
            flat_items: None,
            returns_deleted: false,
            node_rules: Vec::new(),
            admin_only: Vec::new(),
        }
    }

    /// All that is said of one kind.
    #[doc(hidden)]
    pub fn merged(kind: &Kind, all: &[Self]) -> Self {
        let mut merged = Self::of(kind.clone());
        for part in all.iter().filter(|part| part.kind == *kind).cloned() {
            merged
                .streams
                .retain(|(name, _)| part.streams.iter().all(|(later, _)| later != name));
            merged.streams.extend(part.streams);
            merged.requests.extend(part.requests);
            merged.flat_fields.extend(part.flat_fields);
            merged.flat_items = merged.flat_items.or(part.flat_items);
            merged.returns_deleted |= part.returns_deleted;
            merged.node_rules.extend(part.node_rules);
            merged.admin_only.extend(part.admin_only);
        }
        merged
    }

    /// Answers GET and POST on a subresource of an existing object, such as `log`, with a stream of
    /// text. A later one replaces an earlier one of its name.
    ///
    /// Two of a pod's are served in Kubernetes' protocols, and go both ways. For `exec` the upload is
    /// the command's input, and the answer is made of [`ExecChunk`](super::ExecChunk)s. For
    /// `portforward`, whose query has `ports`, they are the two directions of one connection.
    #[must_use]
    pub fn stream<F>(
        mut self,
        name: &'static str,
        open: impl Fn(StreamRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ByteStream, ApiError>> + Send + 'static,
    {
        self.streams
            .push((name, Arc::new(move |request| Box::pin(open(request)))));
        self
    }

    /// Says which kind is posted to one of the hooks' subresources, as a Binding is to `binding`.
    ///
    /// The body may then be in any version of that kind, and may also be posted to that kind's own
    /// collection.
    #[must_use]
    pub fn request(mut self, subresource: &'static str, body: Kind) -> Self {
        self.requests.push((subresource, body));
        self
    }

    /// Lets the kind's flat version select by `name`, which is the hub's `path`. `value` converts
    /// what is compared.
    #[must_use]
    pub fn flat_field(
        mut self,
        name: &'static str,
        path: &'static str,
        value: fn(&str) -> Option<String>,
    ) -> Self {
        self.flat_fields.push((name, path, value));
        self
    }

    /// Makes a list in the kind's flat version repeat its `items` under another name.
    #[must_use]
    pub fn flat_items(self, name: &'static str) -> Self {
        Self {
            flat_items: Some(name),
            ..self
        }
    }

    /// Answers a delete with the object's last state instead of a `Status`, as Kubernetes does for
    /// pods.
    #[must_use]
    pub fn returns_deleted(self) -> Self {
        Self {
            returns_deleted: true,
            ..self
        }
    }

    /// Allows something to a node's credential, which may do nothing else.
    #[must_use]
    pub fn nodes_may(mut self, rule: NodeRule) -> Self {
        self.node_rules.push(rule);
        self
    }

    /// Names what an object has controllers do outside its namespace, such as
    /// `read the Secret shared/key`.
    ///
    /// `actions` gets the JSON of the hub version. Only the admin's write may add one to those of
    /// the stored object. Any other credential may keep or remove them, and gets 403 otherwise.
    #[must_use]
    pub fn admin_only(mut self, actions: fn(&Value) -> Vec<String>) -> Self {
        self.admin_only.push(actions);
        self
    }
}

/// A request to a subresource that streams.
#[non_exhaustive]
pub struct StreamRequest {
    /// The object's name.
    pub key: Key,
    /// The object's JSON, in the hub's version.
    pub object: Value,
    /// The decoded query parameters.
    pub query: Vec<(String, String)>,
    /// What is being sent, if the request is a POST. It has no limit of size or time.
    pub upload: Option<ByteStream>,
}

impl StreamRequest {
    #[doc(hidden)]
    pub fn new(
        key: Key,
        object: Value,
        query: Vec<(String, String)>,
        upload: Option<ByteStream>,
    ) -> Self {
        Self {
            key,
            object,
            query,
            upload,
        }
    }
}

impl std::fmt::Debug for StreamRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StreamRequest")
            .field("key", &self.key)
            .field("query", &self.query)
            .finish_non_exhaustive()
    }
}

/// Verbs that a node may use on the objects that meet all of the rule's conditions.
#[derive(Clone, Debug)]
pub struct NodeRule {
    #[doc(hidden)]
    pub verbs: &'static [&'static str],
    #[doc(hidden)]
    pub namespace: Option<&'static str>,
    #[doc(hidden)]
    pub node_field: Option<&'static str>,
    #[doc(hidden)]
    pub check: Option<fn(&Value) -> bool>,
    #[doc(hidden)]
    pub user: Option<(Kind, &'static str, UsesFn)>,
}

impl NodeRule {
    /// Verbs as RBAC names them, with any subresource after a slash: `get`, `patch/status`.
    pub fn new(verbs: &'static [&'static str]) -> Self {
        Self {
            verbs,
            namespace: None,
            node_field: None,
            check: None,
            user: None,
        }
    }

    /// Only in this namespace.
    #[must_use]
    pub fn in_namespace(self, namespace: &'static str) -> Self {
        Self {
            namespace: Some(namespace),
            ..self
        }
    }

    /// Only objects that have the node's name at this dotted path. A list or watch must select by
    /// it.
    #[must_use]
    pub fn whose(self, path: &'static str) -> Self {
        Self {
            node_field: Some(path),
            ..self
        }
    }

    /// Only objects that pass a check: the stored one, and the one that is sent whole. No list
    /// meets this.
    #[must_use]
    pub fn only(self, check: fn(&Value) -> bool) -> Self {
        Self {
            check: Some(check),
            ..self
        }
    }

    /// Only objects whose name is used by an object of `kind` in the same namespace, which has the
    /// node's name in the selectable field `path`.
    #[must_use]
    pub fn used_by(self, kind: Kind, path: &'static str, uses: fn(&Value, &str) -> bool) -> Self {
        Self {
            user: Some((kind, path, uses)),
            ..self
        }
    }
}
