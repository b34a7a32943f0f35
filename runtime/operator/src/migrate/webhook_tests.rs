//! The webhook, and the migration that needs it, against a real kube-apiserver.

use std::sync::Arc;
use std::time::Duration;

use trimtab_http::{CertificateFiles, Listener};
use trimtab_kube::webhook::{Webhook, WebhookOptions, admission, conversion, review};
use trimtab_test_support as support;
use trimtab_test_support::{Kubernetes, wait_until};

use super::*;
use crate::generate;
use crate::generate::{Catalog, Install};
use crate::migrate::fixtures::{new_site, old_site, releases};
use crate::migrate::on_kubernetes;

struct Operator {
    cluster: Kubernetes,
    backend: Arc<dyn Backend>,
    address: String,
}

impl Operator {
    async fn new() -> Option<Self> {
        let cluster = Kubernetes::start()?;
        let backend = trimtab_kube::Kubernetes::connect(Some(&cluster.kubeconfig()), "site")
            .await
            .unwrap();
        Some(Self {
            cluster,
            backend: Arc::new(backend),
            address: format!("127.0.0.1:{}", support::free_port()),
        })
    }

    fn manifests(&self, kind: &Kind) -> Value {
        let catalog = Catalog {
            admissions: Vec::new(),
            name: "site".into(),
            kinds: vec![kind.clone()],
            controllers: vec![],
            on_request: vec![],
        };
        let webhook = Some(generate::Webhook::Url(format!("https://{}", self.address)));
        let install = Install {
            webhook,
            ..Install::new(&catalog)
        };
        let items = [
            install.crds().unwrap(),
            install.operator(&Default::default()).unwrap(),
        ]
        .concat();
        json!({ "apiVersion": "v1", "kind": "List", "items": items })
    }

    async fn serve(&self, kind: &Kind, certificate: Option<CertificateFiles>) -> Webhook {
        let options = WebhookOptions {
            admissions: Default::default(),
            name: "site".into(),
            namespace: "site-system".into(),
            kinds: vec![kind.clone()],
            certificate_authority: certificate.as_ref().map(|files| files.chain.clone()),
            certificate,
        };
        Webhook::start(
            Listener::bind(&self.address).await.unwrap(),
            options,
            self.backend.clone(),
        )
        .await
        .unwrap()
    }

    /// A server-side apply as `manager`. A refusal gives what kubectl says.
    fn apply(&self, manager: &str, object: &Value) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, object.to_string()).unwrap();
        let path = file.path().to_str().unwrap();
        self.kubectl(&[
            "apply",
            "--server-side",
            "--validate=false",
            "--field-manager",
            manager,
            "-f",
            path,
        ])
    }

    fn kubectl(&self, arguments: &[&str]) -> Result<String, String> {
        let output = support::kubectl(&self.cluster.kubeconfig())
            .args(arguments)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() {
            Ok(text(output.stdout))
        } else {
            Err(text(output.stderr))
        }
    }

    fn read(&self, path: &str) -> Result<Value, String> {
        self.kubectl(&["get", "--raw", &format!("/apis/{path}")])
            .map(|text| serde_json::from_str(&text).unwrap())
    }

    /// The cluster takes a moment to act on a new definition or bundle.
    fn eventually<T>(&self, mut attempt: impl FnMut() -> Result<T, String>) -> T {
        wait_until("the cluster has caught up", || {
            attempt()
                .inspect_err(|error| eprintln!("{error}"))
                .inspect_err(|_| std::thread::sleep(Duration::from_millis(200)))
                .ok()
        })
    }
}

const SITES: &str = "example.com/v1/namespaces/default/sites";
const DEFINITION: &str = "apiextensions.k8s.io/v1/customresourcedefinitions/sites.example.com";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_kind_is_served_in_two_versions_migrated_and_then_loses_the_old_one() {
    let Some(operator) = Operator::new().await else {
        return;
    };
    let [first, second, third] = releases();
    operator
        .apply("install", &operator.manifests(&first))
        .unwrap();
    let webhook = operator.serve(&first, None).await;
    converts_defaults_and_validates(&operator);

    let refusal = on_kubernetes(&*operator.backend, &second)
        .await
        .err()
        .unwrap()
        .to_string();
    assert!(
        refusal.contains("stores sites.example.com as v1alpha1"),
        "{refusal}"
    );
    operator
        .apply("install", &operator.manifests(&second))
        .unwrap();
    assert!(
        operator
            .apply("install", &operator.manifests(&third))
            .unwrap_err()
            .contains("storedVersions")
    );

    // With the webhook down nothing can be rewritten, and the old version must stay on record.
    webhook.stop().await;
    let stalled = on_kubernetes(&*operator.backend, &second).await;
    assert!(!stalled.is_ok_and(|report| report.unwrap().failures.is_empty()));
    assert_eq!(
        operator.read(DEFINITION).unwrap()["status"]["storedVersions"],
        json!(["v1alpha1", "v1"])
    );

    let bundle = || {
        operator.read(DEFINITION).unwrap()["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].take()
    };
    let before = bundle();
    let webhook = operator.serve(&second, None).await;
    assert_eq!(
        bundle(),
        before,
        "a restarted replica has the same authority"
    );
    operator.eventually(|| operator.read(SITES));
    let migrate = async || {
        on_kubernetes(&*operator.backend, &second)
            .await
            .unwrap()
            .unwrap()
            .to_string()
    };
    assert_eq!(
        migrate().await,
        "sites.example.com: 2 of 2 are stored as example.com/v1; 2 were rewritten"
    );
    assert_eq!(
        migrate().await,
        "sites.example.com: 2 of 2 are stored as example.com/v1; 0 were rewritten"
    );
    webhook.stop().await;

    operator
        .apply("install", &operator.manifests(&third))
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let _webhook = operator
        .serve(&third, Some(own_certificate(folder.path())))
        .await;
    wait_until("the old version is gone", || {
        operator.read("example.com/v1alpha1/sites").err()
    });
    operator.eventually(|| operator.apply("new", &new_site("old", json!({ "min": 5 }))));
    assert_eq!(
        operator.read(&format!("{SITES}/old")).unwrap()["spec"]["scale"],
        json!({ "min": 5 })
    );
}

fn converts_defaults_and_validates(operator: &Operator) {
    let invalid = new_site("bad", json!({ "min": 2, "max": 1 }));
    operator.eventually(|| {
        let _ = operator.kubectl(&["delete", "--raw", &format!("/apis/{SITES}/bad")]);
        let refusal = operator.apply("new", &invalid).err().unwrap_or_default();
        if refusal.contains("spec.scale.max: Invalid value: must not be below min") {
            Ok(())
        } else {
            Err(refusal)
        }
    });
    operator.eventually(|| operator.apply("old", &old_site("old", 2)));
    let expected = json!({ "image": "app:1", "scale": { "min": 2 }, "hosts": ["old.example.com"] });
    assert_eq!(
        operator.read(&format!("{SITES}/old")).unwrap()["spec"],
        expected
    );

    // Managers in two versions make Kubernetes convert objects that lack required fields.
    operator.apply("old", &old_site("shared", 1)).unwrap();
    let mut limit = new_site("shared", json!({ "max": 9 }));
    limit["spec"].as_object_mut().unwrap().remove("image");
    operator.apply("new", &limit).unwrap();
    operator.apply("old", &old_site("shared", 3)).unwrap();
    assert_eq!(
        operator.read(&format!("{SITES}/shared")).unwrap()["spec"]["scale"],
        json!({ "min": 3, "max": 9 })
    );
}

fn own_certificate(folder: &std::path::Path) -> CertificateFiles {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let files = CertificateFiles {
        chain: folder.join("tls.crt"),
        key: folder.join("tls.key"),
    };
    std::fs::write(&files.chain, own.cert.pem()).unwrap();
    std::fs::write(&files.key, own.signing_key.serialize_pem()).unwrap();
    files
}

#[test]
fn a_panic_or_a_strange_review_is_a_refusal_with_the_same_uid() {
    let kinds = &releases()[1..2];
    let ask = |judge, request: Value| {
        let body =
            json!({ "apiVersion": "any/v1", "kind": "Review", "request": request }).to_string();
        review(kinds, body.as_bytes(), judge).unwrap()["response"].take()
    };
    let mut explosive = new_site("a", json!({ "min": 1 }));
    explosive["spec"]["image"] = "panic".into();
    let undecodable = new_site("a", json!({ "min": -1 }));
    for object in [
        explosive,
        undecodable,
        old_site("a", 1),
        json!([]),
        json!({ "apiVersion": "v1", "kind": "Pod" }),
    ] {
        let response = ask(admission::validate, json!({ "uid": "7", "object": object }));
        assert_eq!(
            (&response["allowed"], &response["uid"]),
            (&json!(false), &json!("7")),
            "{object}"
        );
    }
    for (object, wanted) in [
        (json!(7), "example.com/v1"),
        (old_site("a", 1), "example.com/v9"),
    ] {
        let response = ask(
            conversion::convert,
            json!({ "objects": [object], "desiredAPIVersion": wanted }),
        );
        assert_eq!(response["result"]["status"], "Failure");
    }
    assert!(
        review(
            kinds,
            br#"{"apiVersion": "v1", "kind": "Review", "request": 7}"#,
            admission::default
        )
        .is_err()
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_rules_of_the_hub_hold_for_a_write_in_another_version() {
    use crate::prelude::*;

    #[derive(Resource, Clone)]
    #[resource(group = "example.com", version = "v1", also(OldDisk))]
    struct Disk {
        metadata: ObjectMeta,
        #[field(min = 1, immutable)]
        gib: u32,
    }

    #[data]
    #[derive(Convert)]
    #[convert(hub = Disk, version = "v1alpha1")]
    struct OldDisk {
        metadata: ObjectMeta,
        #[convert(path = gib)]
        size: u32,
    }

    let Some(operator) = Operator::new().await else {
        return;
    };
    operator
        .apply("install", &operator.manifests(&Disk::kind()))
        .unwrap();
    let _webhook = operator.serve(&Disk::kind(), None).await;
    let write = |name: &str, size: u32| {
        let disk = json!({ "apiVersion": "example.com/v1alpha1", "kind": "Disk", "metadata": { "name": name }, "size": size });
        operator.apply("old", &disk)
    };
    let refused = |name, size, why| {
        write(name, size)
            .err()
            .filter(|refusal| refusal.contains(why))
    };
    operator.eventually(|| {
        let _ = operator.kubectl(&["delete", "disks", "empty"]);
        refused("empty", 0, "gib: Invalid value: 0")
            .ok_or_else(|| "the minimum does not hold yet".to_owned())
    });
    write("one", 1).unwrap();
    assert!(refused("one", 2, "cannot be changed").is_some());
}
