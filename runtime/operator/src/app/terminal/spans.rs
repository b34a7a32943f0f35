//! Exporting the spans of passes through OpenTelemetry.

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::{Layer, Registry};

const ENDPOINTS: [&str; 2] = [
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
];

/// Dropping it sends what is left.
pub(crate) struct Exporter(SdkTracerProvider);

impl Exporter {
    /// `None` unless the environment names a collector.
    pub(super) fn start(app_name: &str) -> Option<Self> {
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        ENDPOINTS.into_iter().any(is_set).then_some(())?;
        let exporter = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .build();
        let exporter = exporter
            .inspect_err(|error| super::warning(&format!("cannot export spans: {error}")))
            .ok()?;
        let resource = match is_set("OTEL_SERVICE_NAME") {
            true => Resource::builder(),
            false => Resource::builder().with_service_name(app_name.to_owned()),
        };
        Some(Self(
            SdkTracerProvider::builder()
                .with_batch_exporter(exporter)
                .with_resource(resource.build())
                .build(),
        ))
    }

    pub(super) fn layer(&self) -> impl Layer<Registry> + use<> {
        tracing_opentelemetry::layer().with_tracer(self.0.tracer("trimtab"))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown() {
            super::warning(&format!("the last spans were not exported: {error}"));
        }
    }
}
