#[cfg(feature = "kubernetes")]
mod installs;

use serde_json::Value;
use trimtab_core::kinds::Lease;
use trimtab_manifest::to_yaml;
use trimtab_test_support::{Kubernetes, kubectl, wait_until};

use super::{Catalog, Install, Values, Webhook, files};
use crate::Bundle;
use crate::prelude::*;

/// A site.
#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1", short = "st", also(OldSite), validate = |_, _, _| ())]
#[resource(column(name = "Least", path = spec.least), column(name = "Ready", path = status.ready))]
#[resource(selectable(spec.image), scale(spec = spec.least, status = status.ready))]
struct Site {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

#[data]
struct Spec {
    /// What | it runs.
    image: String,
    #[field(default = 1, max = 9)]
    least: u32,
}

#[data(default)]
struct Status {
    ready: u32,
}

#[data]
#[derive(Convert)]
#[convert(hub = Site, version = "v1alpha1")]
struct OldSite {
    metadata: ObjectMeta,
    spec: OldSpec,
    status: Status,
}

#[data]
#[derive(Convert)]
#[convert(hub = Spec)]
struct OldSpec {
    image: String,
    #[convert(path = least)]
    replicas: u32,
}

/// Keeps sites.
#[derive(Controller)]
#[controller(resource = Site, retry(limit = 5), resync = "2m")]
struct Sites {
    _leases: Owned<Lease>,
    _status: StatusWriter<Site>,
}

impl Handle for Sites {
    async fn handle(&self, _: &Site) -> Result<Outcome> {
        Ok(Outcome::done())
    }
}

fn catalog() -> Catalog {
    let bundle = Bundle::new().controller::<Sites>();
    Catalog {
        admissions: Vec::new(),
        name: "site".into(),
        kinds: bundle.all_kinds(),
        controllers: bundle.specs().collect(),
        on_request: vec![],
    }
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| &item[field])
        .collect()
}

#[test]
fn other_versions_are_served_only_with_a_webhook_and_get_only_the_paths_that_they_have() {
    let catalog = catalog();
    let alone = Install::new(&catalog).crds().unwrap();
    assert_eq!(
        (alone.len(), &alone[0]["spec"]["conversion"]),
        (1, &Value::Null)
    );
    assert_eq!(each(&alone[0]["spec"]["versions"], "name"), ["v1"]);

    let webhook = Some(Webhook::Url("https://localhost:9443/".into()));
    let spec = &Install {
        webhook,
        ..Install::new(&catalog)
    }
    .crds()
    .unwrap()[0]["spec"];
    assert_eq!(
        spec["conversion"]["webhook"]["clientConfig"]["url"],
        "https://localhost:9443/convert"
    );
    let (hub, old) = (&spec["versions"][0], &spec["versions"][1]);
    assert_eq!(
        each(&hub["additionalPrinterColumns"], "name"),
        ["Least", "Ready", "Age"]
    );
    assert_eq!(
        each(&old["additionalPrinterColumns"], "name"),
        ["Ready", "Age"]
    );
    assert_eq!(
        hub["subresources"]["scale"]["specReplicasPath"],
        ".spec.least"
    );
    assert_eq!(
        (&old["subresources"], &old["storage"]),
        (&json!({"status": {}}), &json!(false))
    );
}

#[test]
fn the_pages_and_schemas_say_what_the_derives_do() {
    let files = files(&catalog()).unwrap();
    for (file, text) in [
        (
            "kinds.md",
            "| `spec.image` | string | required | What \\| it runs. |",
        ),
        ("kinds.md", "| `spec.replicas` |"),
        ("controllers.md", "c_sites([\"sites\"]) -->|owns| Lease"),
        (
            "controllers.md",
            "- Retries an ordinary error: 5 times\n- Back-off: 5ms to 5m\n",
        ),
        ("controllers.md", "| `sites/status` | patch, update |"),
    ] {
        assert!(files[file].contains(text), "no {text:?} in {}", files[file]);
    }
    let schema: Value =
        serde_json::from_str(&files["schemas/site_example.com_v1alpha1.json"]).unwrap();
    assert_eq!(
        schema["properties"]["apiVersion"]["const"],
        "example.com/v1alpha1"
    );
    assert_eq!(schema["properties"]["spec"]["additionalProperties"], false);
    let link = schema["properties"]["metadata"]["allOf"][0]["$ref"]
        .as_str()
        .unwrap();
    let (file, pointer) = link.split_once('#').unwrap();
    let shared: Value = serde_json::from_str(&files[&format!("schemas/{file}")]).unwrap();
    assert_eq!(
        shared.pointer(pointer).unwrap()["properties"]["name"]["type"],
        "string"
    );
}

#[test]
fn kubernetes_takes_an_install_and_grants_it_no_more_than_it_needs() {
    let Some(cluster) = Kubernetes::start() else {
        return;
    };
    let catalog = catalog();
    let values = Values {
        image: Some("example.com/site:1".into()),
        ..Values::default()
    };
    let apply = |install: &Install<'_>| {
        let documents: Vec<String> = install
            .crds()
            .unwrap()
            .iter()
            .chain(&install.operator(&values).unwrap())
            .map(to_yaml)
            .collect();
        cluster.kubectl(
            &["apply", "--warnings-as-errors", "-f", "-"],
            &documents.join("---\n"),
        )
    };
    let may = |home: &str, request: &str| {
        let mut command = kubectl(&cluster.kubeconfig());
        command
            .args([
                "auth",
                "can-i",
                &format!("--as=system:serviceaccount:{home}:site"),
            ])
            .args(request.split(' '));
        command.output().unwrap().status.success()
    };
    let strict = "kind: Namespace\napiVersion: v1\nmetadata: {name: shop, labels: {pod-security.kubernetes.io/warn: restricted}}";
    cluster.kubectl(&["apply", "--server-side", "-f", "-"], strict);
    apply(&Install {
        namespace: "shop".into(),
        watched: vec!["shop".to_owned()],
        ..Install::new(&catalog)
    });
    let applied = apply(&Install {
        webhook: Some(Webhook::Service),
        ..Install::new(&catalog)
    });
    for object in [
        "deployment.apps/site",
        "service/site-webhook",
        "validatingwebhookconfiguration",
    ] {
        assert!(applied.contains(object), "{applied}");
    }

    let allowed = [
        ("site-system", "watch sites.example.com -A"),
        (
            "site-system",
            "patch sites.example.com --subresource=status",
        ),
        ("site-system", "update secrets/site-webhook -n site-system"),
        (
            "site-system",
            "patch customresourcedefinitions/sites.example.com",
        ),
        ("shop", "watch sites.example.com -n shop"),
    ];
    for (home, request) in allowed {
        wait_until(request, || may(home, request).then_some(()));
    }
    let denied = [
        ("site-system", "delete sites.example.com"),
        ("site-system", "get secrets/other -n site-system"),
        (
            "site-system",
            "patch customresourcedefinitions/other.example.com",
        ),
        ("shop", "watch sites.example.com -n default"),
        ("shop", "get secrets/site-webhook -n shop"),
    ];
    assert_eq!(denied.map(|(home, request)| may(home, request)), [false; 5]);
}
