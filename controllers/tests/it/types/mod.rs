//! `types`. What it makes of an awkward CRD is kept here, so that it is compiled and linted.

#[rustfmt::skip]
mod external;
#[rustfmt::skip]
mod own;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;

use crate::settle::binary;
use crate::support::Kubernetes;

const CRD: &str = include_str!("crds/awkward.yaml");
const FULL: &str = include_str!("examples/full.yaml");

fn parse(yaml: &str) -> Value {
    trimtab::manifest::parse("test", yaml.as_bytes())
        .unwrap()
        .remove(0)
        .into_value()
}

/// The exit code, and what it printed or else what it complained of.
fn types(dir: &Path, line: &str, input: impl AsRef<[u8]>) -> (i32, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let mut command = Command::new(binary());
    let output = command
        .arg("types")
        .args(line.split(' '))
        .current_dir(dir)
        .stdin(file.reopen().unwrap())
        .output()
        .unwrap();
    let text = if output.status.success() {
        output.stdout
    } else {
        output.stderr
    };
    (
        output.status.code().unwrap(),
        String::from_utf8(text).unwrap(),
    )
}

#[test]
fn the_kept_types_are_current_however_the_crd_is_saved() {
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/types");
    let external = (0, include_str!("external.rs").to_owned());
    assert_eq!(
        types(&here, "-f crds", ""),
        external,
        "write it to external.rs"
    );
    assert_eq!(
        types(&here, "--own -f crds", "").1,
        include_str!("own.rs"),
        "write it to own.rs"
    );
    let windows = format!("\u{feff}---\n# nothing\n---\n{FULL}---\n{CRD}").replace('\n', "\r\n");
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [
        windows.as_bytes(),
        &utf16,
        parse(CRD).to_string().as_bytes(),
    ] {
        assert_eq!(types(&here, "-f -", input), external);
    }
}

#[test]
fn bad_input_is_named_and_no_file_of_the_user_is_replaced() {
    let dir = tempfile::tempdir().unwrap();
    for (input, line, cause) in [
        (FULL.to_owned(), "-f -", "no CustomResourceDefinition"),
        (
            CRD.to_owned(),
            "-f - other.example.com",
            "no CRD other.example.com",
        ),
        (
            CRD.replace("kind: VPC", "kind: ../x"),
            "-f - --out a",
            "<stdin>:10: spec.names.kind",
        ),
        (
            CRD.replace("io/v1\n", "io/v1beta1\n"),
            "-f -",
            "only apiextensions.k8s.io/v1",
        ),
    ] {
        let (code, said) = types(dir.path(), line, input);
        assert!(code == 2 && said.contains(cause), "{said}");
    }
    assert_eq!(
        types(dir.path(), "-f - --out a --own", CRD),
        (0, "a/mod.rs\na/vpc.rs\n".to_owned())
    );
    assert_eq!(
        types(dir.path(), "-f - --out a", CRD.replace("VPC", "Type")).0,
        0
    );
    let index = fs::read_to_string(dir.path().join("a/mod.rs")).unwrap();
    assert!(
        index.contains("pub mod type_;") && index.contains("pub mod vpc;"),
        "{index}"
    );
    let (code, said) = types(dir.path(), "-f - --out a", CRD);
    assert!(
        code == 2 && said.contains("a/vpc.rs is not marked as generated"),
        "{said}"
    );
}

#[test]
fn an_object_is_written_as_it_was_read_apart_from_its_changes() {
    fn round_trip<K: Resource>(object: &Value) {
        assert_eq!(json!(K::deserialize(object).unwrap()), *object);
    }
    let mut object = parse(FULL);
    (object["spec"]["type"], object["spec"]["rules"][1]["newer"]) = (json!("Newer"), json!(true));
    for object in [
        &object,
        &json!({"apiVersion": "awkward.k8s.io/v1", "kind": "VPC", "metadata": {}}),
    ] {
        round_trip::<external::VPC>(object);
        round_trip::<own::VPC>(object);
    }

    let mut vpc = external::VPC::deserialize(&object).unwrap();
    assert_eq!(vpc.spec.r#type.as_str(), "Newer");
    assert_eq!(vpc.spec.limits["memory"], "512Mi".parse().unwrap());
    vpc.spec.rules.remove(0);
    vpc.spec.rules[0].weight = Some(7);
    vpc.spec.limits.insert("cpu".into(), "3".parse().unwrap());
    vpc.spec.port = None;
    object["spec"]["rules"] = json!([{"name": "b", "weight": 7, "newer": true}]);
    object["spec"]["limits"]["cpu"] = json!("3");
    object["spec"].as_object_mut().unwrap().remove("port");
    assert_eq!(json!(vpc), object);
}

#[tokio::test(start_paused = true)]
async fn a_test_cluster_holds_them_to_the_rules_of_the_crd() -> Result<()> {
    let cluster = TestCluster::start(App::new("test").resource::<own::VPC>()).await?;
    cluster.apply(FULL).await?;
    let vpc = cluster.get::<own::VPC>("full").await?;
    // The CRD requires a message.
    let ready =
        |status: &mut own::VPCStatus| status.conditions.set(Condition::new("Ready", true, "Up"));
    let vpc = own::VPC::client(&cluster)
        .update_status(&vpc, ready)
        .await?;
    assert!(vpc.status.conditions.is_true("Ready"));
    assert_eq!(json!(*vpc)["spec"]["limits"], parse(FULL)["spec"]["limits"]);
    let refused = cluster
        .apply(FULL.replace("name: full", "name: a-name-of-more-than-twenty"))
        .await;
    assert!(refused.unwrap_err().to_string().contains("metadata.name"));

    let cluster = TestCluster::start(App::new("test").resource::<external::VPC>()).await?;
    cluster.apply(FULL).await
}

#[test]
fn they_can_be_taken_from_a_cluster() {
    let Some(cluster) = Kubernetes::start() else {
        return;
    };
    cluster.kubectl(&["apply", "-f", "-"], CRD);
    cluster.kubectl(
        &["wait", "--for=condition=Established", "crds", "--all"],
        "",
    );
    cluster.kubectl(&["create", "-f", "-"], FULL);
    let kubeconfig = cluster.kubeconfig();
    let from = |name| {
        types(
            kubeconfig.parent().unwrap(),
            &format!("--own --kubeconfig kubeconfig {name}"),
            "",
        )
    };
    assert_eq!(from("vpcs.awkward.k8s.io").1, include_str!("own.rs"));
    assert!(
        from("other.example.com")
            .1
            .contains("the cluster has no CRD other.example.com")
    );
}
