//! Who sends a request: the holder of a scope, a service account, or somebody they impersonate.

use std::sync::LazyLock;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use serde_json::json;
use trimtab_admission::UserInfo;
use trimtab_controlplane::rbac::{Access, CONFINED, Identity};
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::{ApiError, ApiReason};

use crate::account_tokens;
use crate::{Api, Scope};

#[derive(Clone)]
pub(super) struct Caller {
    /// The most that it may do.
    pub(super) scope: Scope,
    pub(super) identity: Identity,
}

impl Caller {
    pub(super) fn of_scope(scope: Scope) -> Self {
        static ADMIN: LazyLock<Identity> =
            LazyLock::new(|| UserInfo::new("admin", &[UserInfo::MASTERS]).into());
        let identity = match &scope {
            Scope::Admin => ADMIN.clone(),
            Scope::Node(_) => UserInfo::new(scope.to_string(), &[UserInfo::NODES]).into(),
            Scope::Namespace(own) => {
                let user = UserInfo {
                    extra: [(CONFINED.to_owned(), vec![own.clone()])].into(),
                    ..UserInfo::new(scope.to_string(), &[])
                };
                let everything = json!({ "metadata": { "namespace": own }, "rules": [{ "verbs": ["*"], "apiGroups": ["*"], "resources": ["*"] }] });
                Identity {
                    roles: [everything].into(),
                    ..user.into()
                }
            }
        };
        Self {
            scope,
            identity: Identity {
                takes_bindings: false,
                ..identity
            },
        }
    }

    fn of_user(user: UserInfo) -> Self {
        let identity = Identity::from(user);
        let scope = identity
            .confined_to()
            .map_or(Scope::Admin, |own| Scope::Namespace(own.to_owned()));
        Self { scope, identity }
    }

    /// Whether it may do, within its scope, only what is bound to it. The three scopes' own tokens
    /// get nothing from bindings.
    pub(super) fn needs_roles(&self) -> bool {
        self.identity.takes_bindings
    }

    pub(super) fn is_admin(&self) -> bool {
        self.scope == Scope::Admin && !self.needs_roles()
    }

    /// Asks RBAC, unless its scope alone decides.
    pub(super) fn check_roles(&self, api: &Api, access: &Access) -> ApiResult<()> {
        if self.needs_roles() {
            api.rbac.authorize(&api.registry, &self.identity, access)
        } else {
            Ok(())
        }
    }
}

/// `known` is who the listener found the sender to be.
pub(super) async fn authenticate(
    api: &Api,
    headers: &HeaderMap,
    known: Option<Identity>,
) -> ApiResult<Caller> {
    let caller = match known {
        Some(identity) => Caller {
            scope: Scope::Admin,
            identity,
        },
        None => bearer(api, headers).await?,
    };
    match headers
        .keys()
        .any(|name| name.as_str().starts_with("impersonate-"))
    {
        true => impersonate(api, &caller, headers),
        false => Ok(caller),
    }
}

async fn bearer(api: &Api, headers: &HeaderMap) -> ApiResult<Caller> {
    let header = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, token)| token.trim());
    let caller = match api.tokens.verify(token) {
        Some(scope) => Some(Caller::of_scope(scope)),
        None => Box::pin(account_tokens::verify(api, token, &api.issuer.audiences()))
            .await?
            .map(|(user, _)| Caller::of_user(user)),
    };
    caller.ok_or_else(|| ApiError::new(ApiReason::Unauthorized, "Unauthorized: send the bearer token of this server's kubeconfig, or a service account's that is still valid"))
}

fn impersonate(api: &Api, caller: &Caller, headers: &HeaderMap) -> ApiResult<Caller> {
    if !caller.needs_roles() && !caller.is_admin() {
        return Err(ApiError::new(
            ApiReason::Forbidden,
            format!(
                "the credential of {} cannot impersonate anybody",
                caller.scope
            ),
        ));
    }
    let may = |group: &str, resource: &str, subresource: &str, namespace: &str, name: &str| {
        caller.check_roles(
            api,
            &Access {
                verb: "impersonate",
                group,
                resource,
                subresource,
                namespace,
                name,
                path: "",
            },
        )
    };
    let values = |name: &str| {
        headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
            .collect::<Vec<_>>()
    };
    let name = values("impersonate-user")
        .into_iter()
        .next()
        .filter(|name| !name.is_empty());
    let name =
        name.ok_or_else(|| bad_request("impersonation needs the header Impersonate-User"))?;
    let mut user = match UserInfo::account_of(&name) {
        Some((namespace, account)) => may("", "serviceaccounts", "", namespace, account)
            .map(|()| UserInfo::service_account(namespace, account))?,
        None => may("", "users", "", "", &name).map(|()| UserInfo::new(&name, &[]))?,
    };
    let groups = values("impersonate-group");
    groups
        .iter()
        .try_for_each(|group| may("", "groups", "", "", group))?;
    if !groups.is_empty() {
        user.groups = groups;
    }
    if name == "system:anonymous" {
        user.groups.retain(|group| group != UserInfo::AUTHENTICATED);
        user.groups.push(UserInfo::UNAUTHENTICATED.to_owned());
    } else if !user.is_in(UserInfo::AUTHENTICATED) && !user.is_in(UserInfo::UNAUTHENTICATED) {
        user.groups.push(UserInfo::AUTHENTICATED.to_owned());
    }
    if let Some(uid) = values("impersonate-uid").into_iter().next() {
        may("authentication.k8s.io", "uids", "", "", &uid)?;
        user.uid = uid;
    }
    for header in headers.keys() {
        let Some(key) = header.as_str().strip_prefix("impersonate-extra-") else {
            continue;
        };
        let (key, extra) = (
            percent_encoding::percent_decode_str(key).decode_utf8_lossy(),
            values(header.as_str()),
        );
        extra
            .iter()
            .try_for_each(|value| may("authentication.k8s.io", "userextras", &key, "", value))?;
        user.extra.insert(key.into_owned(), extra);
    }
    user.extra.extend(
        caller
            .identity
            .confined_to()
            .map(|own| (CONFINED.to_owned(), vec![own.to_owned()])),
    );
    Ok(Caller::of_user(user))
}
