//! The OpenShift controllers in the binary: on a real node with a real registry, and on Kubernetes.

use std::process::Command;

use serde_json::{Value, json};
use trimtab::Object;
use trimtab_api::openshift::{Build, BuildPhase, ImageStream};
use trimtab_api::{Pod, ReplicationController, Secret};

use crate::nodes::machine::{Machine, sleeper};
use crate::settle::binary;
use crate::support::{Kubernetes, Process, free_port, have, http_get, wait_until};

const PUSH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/openshift/push.sh");
const PHASE: &str = "openshift.io/deployment.phase";

fn object(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{group}.openshift.io/v1"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn tag(stream: &str) -> Value {
    json!({"kind": "ImageStreamTag", "name": format!("{stream}:latest")})
}

fn template() -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [sleeper("main")]}})
}

/// Gives the process and its address.
fn registry(machine: &Machine) -> (Process, String) {
    let port = free_port();
    let (address, storage) = (
        format!("127.0.0.1:{port}"),
        json!({"filesystem": {"rootdirectory": machine.path("images")}}),
    );
    let config = machine.write(
        "registry.yml",
        json!({"version": 0.1, "storage": storage, "http": {"addr": address}}),
    );
    let mut registry = Process::start(
        "docker-registry",
        &["serve", &config],
        machine.path("registry.out").as_ref(),
    );
    registry.wait_until("the registry serves", || http_get(port, "/v2/"));
    (registry, address)
}

fn chain(registry: &str, hook_mark: &str) -> [Value; 4] {
    let stream = |name: &str| {
        let mut stream = object(
            "image",
            "ImageStream",
            name,
            json!({"dockerImageRepository": format!("{registry}/{name}")}),
        );
        stream["metadata"]["annotations"] =
            json!({"openshift.io/image.insecureRepository": "true"});
        stream
    };
    let build = json!({
        "strategy": {"dockerStrategy": {"from": tag("base")}}, "output": {"to": tag("web")}, "triggers": [{"type": "ImageChange"}],
    });
    let hook = json!({"containerName": "main", "command": ["sh", "-c", r#"echo "$OPENSHIFT_DEPLOYMENT_NAME" >> "$0""#, hook_mark]});
    let trigger = json!({"automatic": true, "containerNames": ["main"], "from": tag("web")});
    let deploy = json!({
        "replicas": 2, "template": template(), "triggers": [{"type": "ImageChange", "imageChangeParams": trigger}],
        "strategy": {"rollingParams": {"pre": {"failurePolicy": "Abort", "execNewPod": hook}}},
    });
    [
        stream("base"),
        stream("web"),
        object("build", "BuildConfig", "web", build),
        object("apps", "DeploymentConfig", "web", deploy),
    ]
}

#[test]
fn a_pushed_image_is_imported_built_imported_again_and_rolled_out() {
    let Some(machine) = Machine::new().filter(|_| have(&["docker-registry", "curl"])) else {
        return;
    };
    let (_registry, address) = registry(&machine);
    let program = format!("builder={PUSH}");
    let _server = machine.run(&[
        "--node",
        "local",
        "--builder",
        "Docker=builder",
        "--image",
        &program,
    ]);
    for version in 1..=2 {
        assert!(
            Command::new(PUSH)
                .args([format!("{address}/base:latest"), version.to_string()])
                .status()
                .unwrap()
                .success()
        );
        if version == 1 {
            machine.apply(chain(&address, &machine.path("hooks")));
        } else {
            machine.kubectl("annotate imagestream base openshift.io/image.dockerRepositoryCheck-");
        }
        let deployment = wait_until("the deployment has ended", || {
            let mut all = machine.all::<ReplicationController>("rc").into_iter();
            all.nth(version - 1)
                .filter(|it| matches!(it.annotation(PHASE), Some("Complete" | "Failed")))
        });
        assert_eq!(
            deployment.annotation(PHASE),
            Some("Complete"),
            "{:?}",
            deployment.metadata.annotations
        );
    }
    let streams = machine.all::<ImageStream>("imagestreams.image.openshift.io");
    let builds = machine.all::<Build>("builds.build.openshift.io");
    assert_eq!(
        builds
            .iter()
            .map(|build| build.status.phase)
            .collect::<Vec<_>>(),
        [BuildPhase::Complete; 2]
    );
    assert_eq!(
        Some(&*builds[1].spec.strategy.base().unwrap().name),
        streams[0].newest("latest")
    );
    assert_eq!(
        std::fs::read_to_string(machine.path("hooks")).unwrap(),
        "web-1\nweb-2\n"
    );
    wait_until(
        "only the new pods run, and the deployers' credentials are gone",
        || {
            let pods: Vec<_> = machine
                .all::<Pod>("pods")
                .into_iter()
                .filter(|pod| pod.label("build").is_none())
                .collect();
            let is_new = |pod: &Pod| {
                pod.is_ready()
                    && Some(&*pod.spec.containers[0].image) == streams[1].newest("latest")
            };
            (pods.len() == 2
                && pods.iter().all(is_new)
                && machine.all::<Secret>("secrets").is_empty())
            .then_some(())
        },
    );
}

#[test]
fn on_kubernetes_a_config_is_a_custom_resource_that_gets_its_deployment_and_deployer_pod() {
    let (Some(kubernetes), machine) = (Kubernetes::start(), Machine::without_kubectl()) else {
        return;
    };
    let definitions = Command::new(binary())
        .args(["manifests", "crds"])
        .output()
        .unwrap();
    kubernetes.kubectl(
        &["create", "-f", "-"],
        &String::from_utf8(definitions.stdout).unwrap(),
    );
    kubernetes.kubectl(&["wait", "--for=condition=Established", "crd", "--all"], "");
    let config = object(
        "apps",
        "DeploymentConfig",
        "web",
        json!({"template": template()}),
    );
    kubernetes.kubectl(&["create", "-f", "-"], &config.to_string());

    let (kubeconfig, data) = (
        kubernetes.kubeconfig().display().to_string(),
        machine.path("data"),
    );
    let flags = "--controllers deployment-config,deployment-config-change,deployer,deployer-pod \
                 --deployer-image example.com/trimtab --deployer-service-account deployer";
    let arguments: Vec<_> = ["run", "--kubeconfig", &kubeconfig, "--data-dir", &data]
        .into_iter()
        .chain(flags.split_whitespace())
        .collect();
    let mut operator = Process::start(binary(), &arguments, machine.path("operator.log").as_ref());
    let pod: Pod = operator.wait_until("there is a deployer pod", || {
        serde_json::from_str(&kubernetes.kubectl(
            &[
                "get",
                "pod",
                "web-1-deploy",
                "--ignore-not-found",
                "-o",
                "json",
            ],
            "",
        ))
        .ok()
    });
    let container = &pod.spec.containers[0];
    assert_eq!(
        [
            &container.image,
            &container.args[0],
            &pod.spec.service_account_name
        ],
        ["example.com/trimtab", "deployer", "deployer"]
    );
    let selector = kubernetes.kubectl(
        &["get", "rc", "web-1", "-o", "jsonpath={.spec.selector}"],
        "",
    );
    assert_eq!(
        selector,
        r#"{"app":"web","deployment":"web-1","deploymentconfig":"web"}"#
    );
}
