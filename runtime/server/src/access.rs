//! What a credential's scope allows.

use serde_json::{Value, json};
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, Backend, Document, Filter, ListOptions, Patch,
};
use trimtab_core::resource::{FieldSelector, NodeRule};

use super::target::Target;
use super::{Api, Scope, bad_request};

/// What a request reveals of its objects, beyond its path.
#[derive(Clone, Copy)]
pub(super) enum RequestContent<'a> {
    None,
    Selected(&'a Filter),
    /// The object that a create, a replace or an apply sends.
    Sent(&'a Value),
}

/// Fails unless the scope allows the request. If that depended on the stored object, it is
/// returned, and the request must touch no other of that name.
pub(super) async fn authorize(
    api: &Api,
    scope: &Scope,
    target: &Target,
    content: RequestContent<'_>,
) -> ApiResult<Option<Document>> {
    match scope {
        Scope::Admin => Ok(None),
        Scope::Namespace(own) if in_namespace(own, target) => Ok(None),
        Scope::Namespace(_) => Err(forbidden(scope, target)),
        Scope::Node(node) => {
            let request = NodeRequest::load(api, node, target, content).await?;
            for rule in rules_for(target) {
                if request.meets(rule).await? {
                    return Ok(request.stored);
                }
            }
            // An agent has to be able to tell that its object is gone.
            let gone = request.stored.is_none()
                && target.name.is_some()
                && matches!(content, RequestContent::None);
            match gone
                && rules_for(target)
                    .any(|rule| rule.node_field.is_some_and(|path| path != "metadata.name"))
            {
                true => Err(ApiError::not_found(&target.served.kind, &target.key())),
                false => Err(forbidden(scope, target)),
            }
        }
    }
}

/// Refuses what no body could make allowed, so that the body need not be read.
pub(super) fn screen(scope: &Scope, target: &Target) -> ApiResult<()> {
    let possible = match scope {
        Scope::Admin => true,
        Scope::Namespace(own) => in_namespace(own, target),
        Scope::Node(_) => rules_for(target).next().is_some(),
    };
    if possible {
        Ok(())
    } else {
        Err(forbidden(scope, target))
    }
}

/// Makes a write fail if another object has taken the name of the one that it was allowed for.
pub(super) fn require_uid(action: &mut Action, allowed: &Document) -> ApiResult<()> {
    let uid = allowed.uid();
    let agrees = match action {
        Action::Delete(options) => options.uid.get_or_insert_with(|| uid.to_owned()) == uid,
        Action::Patch(Patch::Json(operations)) => {
            let operations = operations
                .as_array_mut()
                .ok_or_else(|| bad_request("a JSON patch must be a list"))?;
            operations.insert(
                0,
                json!({ "op": "test", "path": "/metadata/uid", "value": uid }),
            );
            true
        }
        Action::Create(body)
        | Action::Replace(body)
        | Action::Patch(
            Patch::Merge(body) | Patch::Strategic(body) | Patch::Apply { desired: body, .. },
        ) => {
            let metadata = body
                .as_object_mut()
                .and_then(|body| body.entry("metadata").or_insert(json!({})).as_object_mut());
            let metadata =
                metadata.ok_or_else(|| bad_request("the body and its metadata must be objects"))?;
            let sent = metadata.insert("uid".to_owned(), uid.into());
            sent.as_ref()
                .and_then(Value::as_str)
                .is_none_or(|sent| sent.is_empty() || sent == uid)
        }
    };
    let differs = || {
        ApiError::conflict(
            allowed.kind(),
            allowed.key(),
            "Precondition failed: the uid differs",
        )
    };
    agrees.then_some(()).ok_or_else(differs)
}

fn in_namespace(own: &str, target: &Target) -> bool {
    let reads_itself = target.served.kind.id() == "namespaces" && target.verb == "get";
    (if reads_itself {
        &target.name
    } else {
        &target.namespace
    })
    .as_deref()
        == Some(own)
}

fn rules_for(target: &Target) -> impl Iterator<Item = &NodeRule> {
    let is_verb = |allowed: &&str| match allowed.split_once('/') {
        Some((verb, subresource)) => verb == target.verb && Some(subresource) == target.subresource,
        None => *allowed == target.verb && target.subresource.is_none(),
    };
    // Rules read the hub's paths. In another version's body, those could be decoys that the
    // conversion ignores.
    let is_legible = target.served.is_hub() || ["get", "list", "watch"].contains(&target.verb);
    target.served.serving.node_rules.iter().filter(move |rule| {
        is_legible
            && rule.verbs.iter().any(is_verb)
            && rule
                .namespace
                .is_none_or(|only| Some(only) == target.namespace.as_deref())
    })
}

fn forbidden(scope: &Scope, target: &Target) -> ApiError {
    let Target {
        served,
        verb,
        namespace,
        name,
        subresource,
    } = target;
    let what = subresource.map_or(served.kind.to_string(), |subresource| {
        format!("{}/{subresource}", served.kind)
    });
    let which = name
        .as_ref()
        .map(|name| format!(" {name:?}"))
        .unwrap_or_default();
    let place = namespace
        .as_ref()
        .map_or("across the cluster".to_owned(), |name| {
            format!("in the namespace {name:?}")
        });
    let message = format!(
        "{} is forbidden: the credential of {scope} cannot {verb} {what}{which} {place}",
        served.kind
    );
    ApiError::new(ApiReason::Forbidden, message)
        .about(&served.kind, name.as_deref().unwrap_or_default())
}

/// A node's request, with the objects that its rules look at.
struct NodeRequest<'a> {
    api: &'a Api,
    node: &'a str,
    target: &'a Target,
    content: RequestContent<'a>,
    stored: Option<Document>,
    stored_value: Option<Value>,
}

impl<'a> NodeRequest<'a> {
    async fn load(
        api: &'a Api,
        node: &'a str,
        target: &'a Target,
        content: RequestContent<'a>,
    ) -> ApiResult<Self> {
        let creates = target.verb == "create" && target.subresource.is_none();
        let stored = match target.name.is_some() && !creates {
            false => None,
            true => match api.registry.get(&target.served.kind, &target.key()).await {
                Err(error) if error.is(ApiReason::NotFound) => None,
                found => Some(found?),
            },
        };
        let stored_value = stored.as_ref().map(Document::value).transpose()?;
        Ok(Self {
            api,
            node,
            target,
            content,
            stored,
            stored_value,
        })
    }

    async fn meets(&self, rule: &NodeRule) -> ApiResult<bool> {
        Ok(rule.node_field.is_none_or(|path| self.names_the_node(path))
            && rule.check.is_none_or(|check| self.passes(check))
            && self.is_used(rule).await?)
    }

    fn names_the_node(&self, path: &str) -> bool {
        let is_node = |object: &Value| at(object, path) == self.node;
        match (self.content, &self.stored_value) {
            (RequestContent::Selected(filter), _) => filter
                .fields
                .equalities()
                .any(|term| term == (path, self.node)),
            _ if path == "metadata.name" => self.target.name.as_deref() == Some(self.node),
            (RequestContent::Sent(sent), None) => is_node(sent),
            (RequestContent::Sent(sent), Some(stored)) => {
                is_node(stored) && (is_node(sent) || at(sent, path).is_null())
            }
            (RequestContent::None, stored) => stored.as_ref().is_some_and(is_node),
        }
    }

    fn passes(&self, check: fn(&Value) -> bool) -> bool {
        match self.content {
            RequestContent::Selected(_) => false,
            RequestContent::Sent(sent) => {
                check(sent) && self.stored_value.as_ref().is_none_or(check)
            }
            RequestContent::None => self.stored_value.as_ref().is_some_and(check),
        }
    }

    async fn is_used(&self, rule: &NodeRule) -> ApiResult<bool> {
        let Some((kind, path, uses)) = &rule.user else {
            return Ok(true);
        };
        let Some(name) = &self.target.name else {
            return Ok(false);
        };
        let fields = FieldSelector::default().equals(path, self.node);
        let filter = Filter {
            namespace: self.target.namespace.clone(),
            fields,
            ..Filter::default()
        };
        let users = self
            .api
            .registry
            .list(
                kind,
                ListOptions {
                    filter,
                    ..ListOptions::default()
                },
            )
            .await?;
        Ok(users
            .items
            .iter()
            .any(|user| user.value().is_ok_and(|user| uses(&user, name))))
    }
}

fn at<'a>(object: &'a Value, dotted_path: &str) -> &'a Value {
    dotted_path
        .split('.')
        .fold(object, |value, step| &value[step])
}
