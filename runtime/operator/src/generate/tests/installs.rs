//! Installs do no harm to each other, or to their cluster.

use std::sync::Arc;

use trimtab_kube::webhook::{Webhook as Server, WebhookOptions};

use super::*;
use crate::admission::{Admission, Operation, Review};
use crate::{Dynamic, Kind, KindSource};

#[derive(Clone)]
struct Builtin<const N: usize>;

impl<const N: usize> KindSource for Builtin<N> {
    fn kind() -> Kind {
        let (name, plural) = [("Pod", "pods"), ("Secret", "secrets")][N];
        Kind::external("v1", name, plural).unwrap()
    }
}

fn guarded() -> Catalog {
    fn guard<K: Resource>(name: &'static str) -> Admission<K> {
        Admission::validating(name, |review: Review<K>| async { Ok(review.allow()) })
            .on([Operation::Create, Operation::Delete])
    }
    let bundle = Bundle::new()
        .admission(guard::<Dynamic<Builtin<0>>>("pods.example.com"))
        .admission(guard::<Dynamic<Builtin<1>>>("secrets.example.com"));
    Catalog {
        admissions: bundle.admissions,
        ..catalog()
    }
}

fn text(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn installs_keep_apart_and_cannot_lock_the_cluster() {
    // It then calls a Service through its endpoints, of which there are none.
    let Some(cluster) = Kubernetes::start_with(&["--enable-aggregator-routing"]) else {
        return;
    };
    let run = |line: &str, input: &str| cluster.kubectl(&Vec::from_iter(line.split(' ')), input);
    let (catalog, values) = (
        guarded(),
        Values {
            image: Some("site:1".into()),
            replicas: Some(2),
            ..Values::default()
        },
    );
    let install = |namespace: &str, watched: &[&str]| Install {
        namespace: namespace.into(),
        watched: watched.iter().map(ToString::to_string).collect(),
        webhook: Some(Webhook::Service),
        ..Install::new(&catalog)
    };
    for name in ["team-a", "team-b"] {
        let labels = json!({"pod-security.kubernetes.io/audit": "restricted"});
        run("apply -f -", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}).to_string());
    }
    let [usual, a, b] = [
        install("site-system", &[]),
        install("team-a", &[]),
        install("team-b", &["team-b"]),
    ];
    run("apply -f -", &text(&usual.crds().unwrap()));
    let [usual, a, b] = [usual, a, b].map(|install| text(&install.operator(&values).unwrap()));
    for objects in [&usual, &a, &b] {
        run("apply --warnings-as-errors -f -", objects);
    }
    let own = "-l app.kubernetes.io/name=site -o";
    assert_eq!(
        run(
            &format!("get clusterrolebindings {own} jsonpath={{.items[*].subjects[*].namespace}}"),
            ""
        ),
        "site-system team-a team-b"
    );
    let scopes = run(
        "get validatingwebhookconfiguration site.team-b -o jsonpath={.webhooks[0].namespaceSelector}",
        "",
    );
    assert!(scopes.contains(r#""values":["team-b"]"#), "{scopes}");

    run("delete -f -", &a);
    assert_eq!(
        run(
            r"get namespace team-a -o jsonpath={.status.phase}/{.metadata.labels.pod-security\.kubernetes\.io/audit}",
            ""
        ),
        "Active/restricted"
    );
    let passes = |line: &str| {
        kubectl(&cluster.kubeconfig())
            .args(line.split(' '))
            .output()
            .unwrap()
            .status
            .success()
    };
    let pod = |place: &str| passes(&format!("run a --image a --dry-run=server -n {place}"));
    wait_until("the webhook is called", || (!pod("default")).then_some(()));
    assert!(
        pod("kube-system")
            && pod(r#"site-system --overrides {"spec":{"serviceAccountName":"site"}}"#)
    );
    assert!(!pod("site-system") && !passes("create secret generic other -n site-system"));
    assert!(
        passes("create secret generic site-webhook -n site-system")
            && passes("delete secret site-webhook -n site-system")
    );

    // Each writes its authority only where it is called itself.
    run("delete validatingwebhookconfiguration site", "");
    let options = WebhookOptions {
        admissions: Default::default(),
        name: "site".into(),
        namespace: "team-b".into(),
        kinds: vec![Site::kind()],
        certificate: None,
        certificate_authority: None,
    };
    let backend = trimtab_kube::Kubernetes::connect(Some(&cluster.kubeconfig()), "site")
        .await
        .unwrap();
    let listener = trimtab_http::Listener::bind("127.0.0.1:0").await.unwrap();
    let _server = Server::start(listener, options, Arc::new(backend))
        .await
        .unwrap();
    let trusts = |object: &str| run(&format!("get {object} -o json"), "").contains("\"caBundle\"");
    let callers = [
        "mutatingwebhookconfiguration site.team-b",
        "mutatingwebhookconfiguration site",
        "crd sites.example.com",
    ];
    assert_eq!(callers.map(trusts), [true, false, false]);
}

#[test]
fn a_crd_without_its_other_versions_says_so() {
    let catalog = catalog();
    let said = Install::new(&catalog).dropped_versions().unwrap();
    assert_eq!(
        said,
        ["the CRD of Site lacks v1alpha1 and the conversion, which need the webhook"]
    );
    assert!(files(&catalog).unwrap()["crds.yaml"].contains(&said[0]));
}
