//! Health, readiness and metrics.

use std::sync::Arc;

use super::{Response, TEXT, answer};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What the process says of itself.
#[derive(Clone)]
pub struct Probes {
    /// Why the process should get no traffic now, if it should not.
    pub unready: Arc<dyn Fn() -> Option<String> + Send + Sync>,
    /// The metrics, in the OpenMetrics text format.
    pub metrics: Arc<dyn Fn() -> String + Send + Sync>,
}

impl Default for Probes {
    fn default() -> Self {
        Self {
            unready: Arc::new(|| None),
            metrics: Arc::new(|| "# EOF\n".to_owned()),
        }
    }
}

impl Probes {
    /// The answer, if the path is one of health.
    pub fn health(&self, path: &str) -> Option<Response> {
        match path {
            "/healthz" | "/livez" => Some(answer(200, TEXT, "ok")),
            "/readyz" => Some(
                (self.unready)()
                    .map_or_else(|| answer(200, TEXT, "ok"), |why| answer(503, TEXT, why)),
            ),
            _ => None,
        }
    }

    pub fn metrics(&self) -> Response {
        answer(200, OPEN_METRICS, (self.metrics)())
    }

    /// Serves health and metrics alone, in plain HTTP and to anyone, as a kubelet and Prometheus
    /// expect of an operator.
    pub fn serve(self, listener: super::Listener) -> trimtab_core::Result<super::Listening> {
        listener.serve(None, move |request: super::Request| {
            std::future::ready(match request.uri().path() {
                "/metrics" => self.metrics(),
                path => self
                    .health(path)
                    .unwrap_or_else(|| answer(404, TEXT, "try /healthz, /readyz or /metrics\n")),
            })
        })
    }
}
