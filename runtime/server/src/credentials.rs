//! Tokens with a scope, and the kubeconfig files that carry them.
//!
//! The admin token is a random secret. Every other token is its scope, signed with that secret, so
//! whoever has the admin's kubeconfig can make one without the server, and no replica has to be
//! told.

use std::fmt;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::hmac;
use serde_json::Value;
use trimtab_core::resource::names;
use trimtab_core::{Error, Result};

/// The name of the cluster, user and context in our kubeconfig files.
const NAME: &str = "trimtab";
pub(super) const FILE_NAME: &str = "kubeconfig";

/// What a credential may touch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Everything.
    Admin,
    /// What the agent of this node needs, as the kinds'
    /// [`NodeRule`](trimtab_core::resource::NodeRule)s say.
    Node(String),
    /// Every object in this namespace.
    Namespace(String),
}

/// The user name of its holder.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admin => f.write_str("admin"),
            Self::Node(name) => write!(f, "node:{name}"),
            Self::Namespace(name) => write!(f, "namespace:{name}"),
        }
    }
}

/// Makes and checks tokens.
#[derive(Clone)]
pub(super) struct Tokens {
    admin: String,
    key: hmac::Key,
    /// Lets the admin token be compared in constant time.
    admin_tag: hmac::Tag,
}

impl Tokens {
    pub(super) fn new_admin_token() -> Result<String> {
        let secret = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
        Ok(BASE64.encode(
            secret
                .map_err(|_| Error::new("the system gives no random bytes for a token"))?
                .expose(),
        ))
    }

    pub(super) fn new(admin: String) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, admin.as_bytes());
        Self {
            admin_tag: hmac::sign(&key, admin.as_bytes()),
            admin,
            key,
        }
    }

    fn issue(&self, scope: &Scope) -> String {
        match scope {
            Scope::Admin => self.admin.clone(),
            _ => format!(
                "{scope}:{}",
                BASE64.encode(hmac::sign(&self.key, scope.to_string().as_bytes()))
            ),
        }
    }

    /// Completes the first two parts of a JWT. They hold no colon, so they are no scope.
    pub(super) fn sign_jwt(&self, unsigned: &str) -> String {
        format!(
            "{unsigned}.{}",
            BASE64.encode(hmac::sign(&self.key, unsigned.as_bytes()))
        )
    }

    /// The claims of a JWT that was signed here.
    pub(super) fn verify_jwt(&self, token: &str) -> Option<Vec<u8>> {
        let (unsigned, signature) = token.rsplit_once('.')?;
        hmac::verify(
            &self.key,
            unsigned.as_bytes(),
            &BASE64.decode(signature).ok()?,
        )
        .ok()?;
        BASE64
            .decode(
                unsigned
                    .split_once('.')
                    .filter(|_| !unsigned.contains(':'))?
                    .1,
            )
            .ok()
    }

    pub(super) fn verify(&self, token: &str) -> Option<Scope> {
        let Some((claim, signature)) = token.rsplit_once(':') else {
            return hmac::verify(&self.key, token.as_bytes(), self.admin_tag.as_ref())
                .ok()
                .map(|()| Scope::Admin);
        };
        hmac::verify(&self.key, claim.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
        match claim.split_once(':')? {
            ("node", name) => Some(Scope::Node(name.to_owned())),
            ("namespace", name) => Some(Scope::Namespace(name.to_owned())),
            _ => None,
        }
    }
}

/// The admin's access to a server, from which narrower credentials are made.
///
/// ```no_run
/// use trimtab::{Credentials, Scope};
///
/// let kubeconfig = Credentials::read(".trimtab")?.kubeconfig(&Scope::Namespace("shop".into()))?;
/// # Ok::<(), trimtab::Error>(())
/// ```
#[derive(Clone)]
pub struct Credentials {
    pub(super) url: String,
    /// PEM in base64; `None` leaves it to the client's own roots.
    pub(super) authority: Option<String>,
    pub(super) tokens: Tokens,
}

impl Credentials {
    /// Reads the `kubeconfig` that a running server keeps in its data directory.
    pub fn read(data_dir: impl AsRef<Path>) -> Result<Self> {
        let path = data_dir.as_ref().join(FILE_NAME);
        let advice = "give the --data-dir of a server that is running";
        let failed = |why: &dyn fmt::Display| {
            Error::new(format!("cannot use {}: {why}; {advice}", path.display()))
        };
        let bytes = std::fs::read(&path).map_err(|error| failed(&error))?;
        let config = super::decode::yaml(&bytes).map_err(|error| failed(&error))?;
        Self::from_config(&config).ok_or_else(|| failed(&"it is not the admin's kubeconfig"))
    }

    fn from_config(config: &Value) -> Option<Self> {
        let ours = |list: &str| {
            config[list]
                .as_array()?
                .iter()
                .find(|entry| entry["name"] == NAME)
        };
        let (cluster, user) = (&ours("clusters")?["cluster"], &ours("users")?["user"]);
        Some(Self {
            url: cluster["server"].as_str()?.to_owned(),
            authority: cluster["certificate-authority-data"]
                .as_str()
                .map(str::to_owned),
            tokens: Tokens::new(
                user["token"]
                    .as_str()
                    .filter(|token| !token.contains(':'))?
                    .to_owned(),
            ),
        })
    }

    /// The text of a kubeconfig file with this scope. It holds a secret, and works on every replica
    /// of the server.
    pub fn kubeconfig(&self, scope: &Scope) -> Result<String> {
        let (checked, namespace) = match scope {
            Scope::Admin => (Ok(()), "default"),
            Scope::Node(name) => (names::check_dns_subdomain(name), "default"),
            Scope::Namespace(name) => (names::check_dns_label(name), name.as_str()),
        };
        checked.map_err(|rule| {
            Error::fatal(format!(
                "no credential for {:?}: the name {rule}",
                scope.to_string()
            ))
        })?;
        let [url, token, namespace] =
            [self.url.as_str(), &self.tokens.issue(scope), namespace].map(Value::from);
        let authority = self.authority.as_deref().map(Value::from);
        let authority = authority
            .map(|data| format!("    certificate-authority-data: {data}\n"))
            .unwrap_or_default();
        Ok(format!(
            "apiVersion: v1
kind: Config
current-context: {NAME}
clusters:
- name: {NAME}
  cluster:
    server: {url}
{authority}contexts:
- name: {NAME}
  context:
    cluster: {NAME}
    user: {NAME}
    namespace: {namespace}
users:
- name: {NAME}
  user:
    token: {token}
"
        ))
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("url", &self.url)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens() -> Tokens {
        Tokens::new(Tokens::new_admin_token().unwrap())
    }

    #[test]
    fn a_token_holds_only_unchanged_and_on_the_server_that_made_it() {
        let (ours, theirs) = (tokens(), tokens());
        for scope in [
            Scope::Admin,
            Scope::Node("a.b".into()),
            Scope::Namespace("a".into()),
        ] {
            let token = ours.issue(&scope);
            assert_eq!(ours.verify(&token), Some(scope));
            assert_eq!(theirs.verify(&token), None);
            for cut in 0..token.len() {
                assert_eq!(ours.verify(&token[..cut]), None);
                assert_eq!(ours.verify(&token[cut + 1..]), None);
            }
        }
        assert_eq!(
            ours.verify(
                &ours
                    .issue(&Scope::Node("a".into()))
                    .replacen("node", "namespace", 1)
            ),
            None
        );
    }

    #[test]
    fn only_the_admins_kubeconfig_makes_others() {
        let credentials = Credentials {
            url: "https://[::1]:1".into(),
            authority: None,
            tokens: tokens(),
        };
        let folder = tempfile::tempdir().unwrap();
        let reread = |scope| {
            std::fs::write(
                folder.path().join(FILE_NAME),
                credentials.kubeconfig(&scope).unwrap(),
            )
            .unwrap();
            Credentials::read(folder.path())
        };
        let scope = Scope::Namespace("no".into());
        assert_eq!(
            reread(Scope::Admin).unwrap().kubeconfig(&scope).unwrap(),
            credentials.kubeconfig(&scope).unwrap()
        );
        assert!(
            reread(scope)
                .unwrap_err()
                .to_string()
                .contains("not the admin's")
        );
        assert!(
            credentials
                .kubeconfig(&Scope::Namespace(String::new()))
                .is_err()
        );
    }
}
