//! The status endpoint and its page. They have a listener of their own, since that of the probes is open
//! to anybody, and a browser neither trusts nor can sign in to that of the API.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trimtab_controller::Manager;
use trimtab_controller::report::{ControllerReport, Wanted};
use trimtab_http::{JSON, Listener, Listening, Request, Response, TEXT, answer};

use super::Process;
use crate::app::failure::CommandResult;

const PAGE: &str = include_str!("status/page.html");
const SCRIPT: &str = include_str!("status/page.js");
const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'";
pub(in crate::app) const OBJECT_FORM: &str = "name an object as KIND/NAME or KIND/NAMESPACE/NAME";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::app) struct Status {
    pub(in crate::app) name: String,
    pub(in crate::app) is_leading: bool,
    /// Why caches are not current.
    pub(in crate::app) troubles: Vec<String>,
    pub(in crate::app) controllers: Vec<ControllerReport>,
}

/// It holds the page's URL, with the token as its fragment.
pub(in crate::app) fn url_file(data_dir: &Path, app_name: &str) -> PathBuf {
    data_dir.join(format!(
        "{}.status-url",
        app_name.replace(std::path::is_separator, "-")
    ))
}

pub(super) struct StatusServer {
    _listening: Listening,
    file: PathBuf,
    url: String,
    has_made_folder: bool,
}

struct Reporter {
    name: String,
    token: String,
    manager: Arc<Manager>,
}

impl StatusServer {
    pub(super) fn start(listener: Listener, process: &Process<'_>) -> CommandResult<Self> {
        let token = format!(
            "{:016x}{:016x}",
            trimtab_core::random(),
            trimtab_core::random()
        );
        let address = match listener.address() {
            any if any.ip().is_unspecified() => SocketAddr::from((Ipv4Addr::LOCALHOST, any.port())),
            one => one,
        };
        let (folder, name) = (&process.flags.backend.data_dir, process.app.name.clone());
        let (file, url, has_made_folder) = (
            url_file(folder, &name),
            format!("http://{address}/#{token}\n"),
            !folder.exists(),
        );
        if let Err(error) = trimtab_http::write_private(&file, &url) {
            tracing::warn!(
                "`status` will not find this process: cannot write {}: {error}; give another --data-dir",
                file.display()
            );
        }
        let reporter = Reporter {
            name,
            token,
            manager: process.manager.clone(),
        };
        let listening = listener.serve(None, move |request| {
            std::future::ready(reporter.respond(&request))
        })?;
        Ok(Self {
            _listening: listening,
            file,
            url,
            has_made_folder,
        })
    }
}

impl Drop for StatusServer {
    fn drop(&mut self) {
        // A later process may have taken the file.
        if fs::read_to_string(&self.file).is_ok_and(|url| url == self.url) {
            let _ = fs::remove_file(&self.file);
        }
        if let Some(folder) = self.file.parent().filter(|_| self.has_made_folder) {
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Reporter {
    fn respond(&self, request: &Request) -> Response {
        let mut response = match (request.method().as_str(), request.uri().path()) {
            // These two hold nothing of the operator's.
            ("GET", "/") => answer(200, "text/html; charset=utf-8", PAGE),
            ("GET", "/page.js") => answer(200, "text/javascript; charset=utf-8", SCRIPT),
            _ if !self.has_token(request) => answer(
                401,
                TEXT,
                "the token is missing or old; `status --url` prints the page's address",
            ),
            ("GET", "/status") => self.report(request.uri().query().unwrap_or_default()),
            _ => answer(404, TEXT, "try GET /status"),
        };
        for (name, value) in [
            ("content-security-policy", POLICY),
            ("cache-control", "no-store"),
            ("x-content-type-options", "nosniff"),
        ] {
            if let Ok(value) = value.parse() {
                response.headers_mut().insert(name, value);
            }
        }
        response
    }

    /// It takes as long whichever byte differs.
    fn has_token(&self, request: &Request) -> bool {
        let header = request
            .headers()
            .get("authorization")
            .map(|value| value.as_bytes());
        let sent = header
            .and_then(|value| value.strip_prefix(b"Bearer "))
            .unwrap_or_default();
        sent.len() == self.token.len()
            && sent
                .iter()
                .zip(self.token.bytes())
                .fold(0, |differs, (a, b)| differs | (a ^ b))
                == 0
    }

    fn report(&self, query: &str) -> Response {
        let object = form_urlencoded::parse(query.as_bytes())
            .find(|(name, text)| name == "object" && !text.is_empty());
        let wanted = match object.map(|(_, text)| Wanted::parse(&text)) {
            Some(None) => return answer(400, TEXT, OBJECT_FORM),
            wanted => wanted.flatten(),
        };
        let controllers = self.manager.report(wanted.as_ref());
        let status = Status {
            name: self.name.clone(),
            is_leading: controllers.is_some(),
            troubles: self.manager.troubles(),
            controllers: controllers.unwrap_or_default(),
        };
        answer(200, JSON, trimtab_core::resource::json::to_bytes(&status))
    }
}
