//! What a run says at `/readyz` and `/metrics`.

use std::sync::Arc;

use prometheus_client::metrics::counter::ConstCounter;
use trimtab_controller::Manager;
use trimtab_http::Probes;

use crate::app::backend::OpenStore;

pub(super) fn of(
    manager: Arc<Manager>,
    store: Option<OpenStore>,
    bundle: &crate::Bundle,
) -> Probes {
    let own = bundle.probes.clone();
    let measured = (manager.clone(), store.clone(), own.clone());
    let unready = move || {
        let store = store
            .as_ref()
            .and_then(|store| store.health().0)
            .map(|trouble| trouble.to_string());
        store
            .or_else(|| (!manager.is_cached()).then(|| unfilled(&manager)))
            .or_else(|| own.unready())
    };
    let metrics = move || {
        let (manager, store, own) = &measured;
        let store = store
            .as_ref()
            .and_then(|store| store.health().1)
            .map(store_metrics);
        store.unwrap_or_default() + &own.metrics() + &manager.metrics()
    };
    Probes {
        unready: Arc::new(unready),
        metrics: Arc::new(metrics),
    }
}

fn unfilled(manager: &Manager) -> String {
    let lines: Vec<_> = ["the caches are not filled yet".to_owned()]
        .into_iter()
        .chain(manager.troubles())
        .collect();
    lines.join("\n")
}

/// Without the line that ends an exposition, since the controllers' metrics follow.
fn store_metrics(refused_compactions: u64) -> String {
    let (mut registry, mut text) = (
        prometheus_client::registry::Registry::default(),
        String::new(),
    );
    let counter = ConstCounter::new(refused_compactions);
    registry.register(
        "trimtab_etcd_compactions_refused",
        "Compactions that etcd did not allow",
        counter,
    );
    // Writing to a string cannot fail.
    _ = prometheus_client::encoding::text::encode_registry(&mut text, &registry);
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn refused_compactions_are_a_counter_that_other_metrics_can_follow() {
        let text = super::store_metrics(3);
        assert!(
            text.ends_with("counter\ntrimtab_etcd_compactions_refused_total 3\n"),
            "{text}"
        );
    }
}
