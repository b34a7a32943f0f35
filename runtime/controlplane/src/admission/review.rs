//! A write as an AdmissionReview shows it, and as the variables of CEL do.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_admission::{Attributes, Operation, UserInfo, metadata};
use trimtab_core::backend::{ApiResult, Document, versions};
use trimtab_core::resource::json::to_bytes;
use trimtab_fields::{Activation, Expression};
use trimtab_store::registry::Registry;

use super::matching::operation;
use crate::json::Json;
use crate::rbac::{Access, Identity, Rbac};

pub(super) struct Review {
    /// Without its objects.
    pub(super) request: Value,
    pub(super) object: Value,
    pub(super) old: Value,
    user: Arc<UserInfo>,
}

impl Review {
    /// With the objects in the hub version. [`Review::into_version`] converts them.
    pub(super) fn new(attributes: &Attributes) -> ApiResult<Self> {
        let (kind, key, request) = (attributes.kind(), attributes.key(), &attributes.request);
        let shown = |object: &Option<Value>| match object {
            Some(object) if request.subresource() == Some("scale") => {
                trimtab_admission::scale_of(&Document::from_json(kind, to_bytes(object))?)
            }
            object => Ok(object.clone().unwrap_or_default()),
        };
        let (object, old) = match attributes.operation {
            Operation::Delete(_) => (Value::Null, shown(&attributes.old)?),
            Operation::Subresource { body, .. } => (body.clone(), Value::Null),
            Operation::Create | Operation::Update => {
                (shown(&attributes.object)?, shown(&attributes.old)?)
            }
        };
        let own = || {
            Arc::new(UserInfo::new(
                "system:kube-controller-manager",
                &[UserInfo::MASTERS],
            ))
        };
        let user = request.options.user.clone().unwrap_or_else(own);
        let (group, version) = split(request.version());
        let kind_json = match (
            request.subresource(),
            object["apiVersion"].as_str().map(split),
        ) {
            (Some(name), Some((group, version))) if name != "status" => {
                json!({ "group": group, "version": version, "kind": object["kind"] })
            }
            _ => json!({ "group": group, "version": version, "kind": kind.name() }),
        };
        let resource = json!({ "group": group, "version": version, "resource": kind.plural() });
        let mut fields = json!({
            "uid": "", "kind": kind_json, "resource": resource, "requestKind": kind_json, "requestResource": resource,
            "operation": operation(attributes), "userInfo": &*user, "dryRun": request.write.dry_run, "options": options(attributes),
        });
        let namespace = if kind.id() == "namespaces" {
            key.name()
        } else {
            key.namespace()
        };
        let subresource = request.subresource().unwrap_or_default();
        for (field, text) in [
            ("name", key.name()),
            ("namespace", namespace),
            ("subResource", subresource),
            ("requestSubResource", subresource),
        ] {
            if !text.is_empty() {
                fields[field] = text.into();
            }
        }
        Ok(Self {
            request: fields,
            object,
            old,
            user,
        })
    }

    /// Leaves out what kube-apiserver sets only after mutating admission.
    pub(super) fn before_naming(mut self, attributes: &Attributes) -> Self {
        if matches!(attributes.operation, Operation::Create) {
            ["uid", "creationTimestamp", "generation"]
                .into_iter()
                .for_each(|field| metadata::set(&mut self.object, field, None));
            let prefix = metadata::text(&self.object, "generateName");
            if !prefix.is_empty() && attributes.request.write.key.name().is_empty() {
                metadata::set(&mut self.object, "name", None);
                self.request
                    .as_object_mut()
                    .map(|request| request.remove("name"));
            }
        }
        self
    }

    /// Whether its objects are the kind's own, and not a Scale or the body of a request.
    pub(super) fn shows_kind(attributes: &Attributes) -> bool {
        matches!(attributes.request.subresource(), None | Some("status"))
    }

    /// Says that the objects are in this version, and converts those that need no webhook for it.
    pub(super) fn into_version(
        mut self,
        attributes: &Attributes,
        api_version: &str,
    ) -> ApiResult<Self> {
        let (group, version) = split(api_version);
        let shows_kind = Self::shows_kind(attributes);
        for field in ["resource"].into_iter().chain(shows_kind.then_some("kind")) {
            (self.request[field]["group"], self.request[field]["version"]) =
                (group.into(), version.into());
        }
        for object in [&mut self.object, &mut self.old] {
            if shows_kind && !object.is_null() && object["apiVersion"] != api_version {
                *object = versions::from_hub(attributes.kind(), api_version, object.take())?;
            }
        }
        Ok(self)
    }

    /// Runs CEL with its variables, and with further `values`.
    pub(super) fn evaluate<T>(
        &self,
        (registry, rbac): (&Registry, &Rbac),
        values: &[(&str, &Value)],
        variables: &[(String, Expression)],
        run: impl FnOnce(&Activation) -> T,
    ) -> T {
        let authorizer = |asked: &Value| {
            let identity = match asked.get("serviceAccount") {
                Some(account) => {
                    UserInfo::service_account(account["namespace"].text(), account["name"].text())
                        .into()
                }
                None => Identity::from((*self.user).clone()),
            };
            rbac.allows(registry, &identity, &Access::from_json(asked))
        };
        let own = [
            ("object", &self.object),
            ("oldObject", &self.old),
            ("request", &self.request),
        ];
        run(&Activation {
            values: &[&own, values].concat(),
            variables,
            authorizer: Some(&authorizer),
        })
    }
}

fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

fn options(attributes: &Attributes) -> Value {
    let write = attributes.request.write;
    let mut options = match (attributes.operation, operation(attributes)) {
        (Operation::Delete(asked), _) => {
            json!({ "kind": "DeleteOptions", "gracePeriodSeconds": asked.grace_period, "propagationPolicy": asked.propagation })
        }
        (_, "CREATE") => json!({ "kind": "CreateOptions", "fieldManager": write.manager }),
        _ => json!({ "kind": "UpdateOptions", "fieldManager": write.manager }),
    };
    (options["apiVersion"], options["dryRun"]) = (
        "meta.k8s.io/v1".into(),
        json!(write.dry_run.then_some(["All"])),
    );
    trimtab_core::resource::typed::drop_nulls(&mut options);
    options
}
