//! The actions of probes and lifecycle hooks.

use std::time::Duration;

use hyper::{Request, Uri};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::net::TcpStream;
use trimtab::resource::IntOrString;
use trimtab_api::{Container, HttpGetAction, LifecycleHandler, Probe, TcpSocketAction};

use super::seconds;
use crate::agent::http;
use crate::agent::runtime::{ContainerRuntime, ProbeError, RunId, StartError};
use crate::agent::shortage::{self, is_shortage};
use crate::agent::tls::Trust;

/// A running container, as its probes and hooks reach it.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) runtime: std::sync::Arc<dyn ContainerRuntime>,
    pub(super) id: RunId,
    pub(super) container: Container,
    pub(super) address: String,
}

pub(super) fn check(container: &Container) -> Result<(), StartError> {
    let probes = [
        &container.startup_probe,
        &container.readiness_probe,
        &container.liveness_probe,
    ];
    if probes
        .into_iter()
        .flatten()
        .any(|probe| probe.grpc.is_some())
    {
        return Err(StartError::unsupported(
            "this node cannot run gRPC probes: use exec, httpGet or tcpSocket",
        ));
    }
    match container
        .lifecycle
        .as_ref()
        .and_then(|lifecycle| lifecycle.rest.get("stopSignal"))
    {
        Some(signal) if signal != "SIGTERM" => Err(StartError::unsupported(
            "this node's only stopSignal is SIGTERM",
        )),
        _ => Ok(()),
    }
}

impl Target {
    pub(super) async fn probe(&self, probe: &Probe) -> Result<(), String> {
        let action = || async move {
            match (&probe.exec, &probe.http_get, &probe.tcp_socket) {
                (Some(exec), ..) => self.runtime.exec(&self.id, &exec.command).await,
                (_, Some(get), _) => self.get(get).await,
                (.., Some(socket)) => self.connect(socket).await,
                _ => Err("the probe has no action".to_owned().into()),
            }
        };
        self.retry_on_shortage(|| within(seconds(probe.timeout_seconds.max(1)), action()))
            .await
    }

    pub(super) async fn hook(&self, hook: &LifecycleHandler) -> Result<(), String> {
        let action = || async move {
            match (&hook.exec, &hook.http_get, &hook.sleep) {
                (Some(exec), ..) => self.runtime.exec(&self.id, &exec.command).await,
                (_, Some(get), _) => self.get(get).await,
                (.., Some(sleep)) => {
                    tokio::time::sleep(seconds(sleep.seconds)).await;
                    Ok(())
                }
                _ => Err("the hook has no action that this node knows"
                    .to_owned()
                    .into()),
            }
        };
        self.retry_on_shortage(action).await
    }

    /// A shortage on the node must not count as the container's failure.
    async fn retry_on_shortage<F>(&self, action: impl Fn() -> F) -> Result<(), String>
    where
        F: Future<Output = Result<(), ProbeError>>,
    {
        let mut has_warned = false;
        loop {
            match action().await {
                Ok(()) => return Ok(()),
                Err(ProbeError::Container(cause)) => return Err(cause),
                Err(ProbeError::Shortage(cause)) if !std::mem::replace(&mut has_warned, true) => {
                    tracing::warn!(
                        container = self.id.container,
                        "a probe or hook must wait: {cause}"
                    );
                }
                Err(ProbeError::Shortage(_)) => {}
            }
            tokio::time::sleep(shortage::PAUSE).await;
        }
    }

    async fn get(&self, action: &HttpGetAction) -> Result<(), ProbeError> {
        let url = url(action, self.host(&action.host), self.port(&action.port)?)
            .map_err(|error| error.to_string())?;
        let headers = action.http_headers.iter();
        let request = headers.fold(Request::get(url), |request, header| {
            request.header(&header.name, &header.value)
        });
        let failure = |error: trimtab::Error| match error.downcast_ref().is_some_and(is_shortage) {
            true => ProbeError::Shortage(error.to_string()),
            false => ProbeError::Container(error.to_string()),
        };
        // As in Kubernetes: nobody certifies a pod's address.
        match http::send(request, Trust::Anyone, None)
            .await
            .map_err(failure)?
            .status()
            .as_u16()
        {
            200..400 => Ok(()),
            status => Err(format!("HTTP status {status}").into()),
        }
    }

    async fn connect(&self, action: &TcpSocketAction) -> Result<(), ProbeError> {
        let (host, port) = (self.host(&action.host), self.port(&action.port)?);
        TcpStream::connect((host, port))
            .await
            .map(drop)
            .map_err(|error| shortage::describe(format!("{host}:{port}"), error).into())
    }

    fn host<'a>(&'a self, named: &'a str) -> &'a str {
        if named.is_empty() {
            &self.address
        } else {
            named
        }
    }

    fn port(&self, port: &IntOrString) -> Result<u16, String> {
        let number = match port {
            IntOrString::Int(number) => Some(*number),
            IntOrString::String(name) => {
                let named = self.container.ports.iter().find(|port| port.name == *name);
                named
                    .map(|port| port.container_port)
                    .or_else(|| name.parse().ok())
            }
        };
        number
            .and_then(|number| number.try_into().ok())
            .ok_or_else(|| format!("the container has no port {port}"))
    }
}

fn url(action: &HttpGetAction, host: &str, port: u16) -> hyper::http::Result<Uri> {
    /// Only what a request line cannot hold. The path may have a query, and escapes of its own.
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
    let path = action.path.strip_prefix('/').unwrap_or(&action.path);
    Uri::builder()
        .scheme(if action.scheme == "HTTPS" {
            "https"
        } else {
            "http"
        })
        .authority(if host.contains(':') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        })
        .path_and_query(format!("/{}", utf8_percent_encode(path, ESCAPED)))
        .build()
}

pub(super) async fn within<E: From<String>>(
    limit: Duration,
    action: impl Future<Output = Result<(), E>>,
) -> Result<(), E> {
    tokio::time::timeout(limit, action)
        .await
        .unwrap_or_else(|_| Err(format!("no answer within {limit:?}").into()))
}

/// Counts a probe's equal results in a row, for `successThreshold` and `failureThreshold`.
#[derive(Default)]
pub(super) struct ConsecutiveResults {
    passed: bool,
    length: i32,
}

impl ConsecutiveResults {
    pub(super) fn record(&mut self, probe: &Probe, passed: bool) -> Option<bool> {
        self.length = if passed == self.passed {
            self.length.saturating_add(1)
        } else {
            1
        };
        self.passed = passed;
        (self.length
            >= if passed {
                probe.success_threshold
            } else {
                probe.failure_threshold
            })
        .then_some(passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_escaped_no_more_than_it_must_be() {
        let url = |host, path: &str| {
            url(
                &HttpGetAction {
                    path: path.into(),
                    ..Default::default()
                },
                host,
                80,
            )
        };
        assert_eq!(url("::1", "").unwrap().to_string(), "http://[::1]:80/");
        assert_eq!(
            url("web", "a b/../é%2F?c=<d>").unwrap().to_string(),
            "http://web:80/a%20b/../%C3%A9%2F?c=%3Cd%3E"
        );
        assert!(url("web/other", "/").is_err());
    }
}
