//! kubectl and Helm, on the kinds that operators use.

use std::process::Command;

use super::*;
use crate::support::{have, kubectl};

const WORKLOADS: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: 'db:1'}]}}
  volumeClaimTemplates:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector: {matchLabels: {app: logs}}
  template: {metadata: {labels: {app: logs}}, spec: {containers: [{name: main, image: 'logs:1'}]}}
";

struct Shell(Server);

impl Shell {
    fn start() -> Option<Self> {
        have(&["kubectl", "helm"]).then(|| {
            Self(Server::start_in(
                tempfile::tempdir().unwrap(),
                &["--in-memory", "--simulated-nodes", "2"],
            ))
        })
    }

    fn attempt(&self, line: &str) -> Result<String, String> {
        let (home, (program, arguments)) = (self.0.folder.path(), line.split_once(' ').unwrap());
        let mut command = kubectl(&self.0.kubeconfig());
        if program == "helm" {
            command = Command::new(program);
            command
                .arg("--kubeconfig")
                .arg(self.0.kubeconfig())
                .env("HOME", home);
        }
        let output = command
            .current_dir(home)
            .args(arguments.split(' '))
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() {
            Ok(text)
        } else {
            Err(text)
        }
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.attempt(line)
            .unwrap_or_else(|text| panic!("{line}: {text}"))
    }

    #[track_caller]
    fn shows(&self, line: &str, parts: &[&str]) {
        let text = self.run(line);
        assert!(
            parts.iter().all(|part| text.contains(part)),
            "{line}: {text}"
        );
    }

    fn start_workloads(&self) {
        std::fs::write(self.0.folder.path().join("workloads.yaml"), WORKLOADS).unwrap();
        self.run("kubectl apply -f workloads.yaml");
        self.run("kubectl rollout status sts/db --timeout=120s");
        self.run("kubectl rollout status ds/logs --timeout=120s");
    }
}

#[test]
fn helm_s_own_chart_installs_upgrades_rolls_back_and_uninstalls() {
    let Some(shell) = Shell::start() else { return };
    let parts =
        "kubectl get deployment,service,sa,hpa,ingress -o name -l app.kubernetes.io/instance=web";
    shell.run("helm create web");
    shell.run("helm install web ./web --wait --timeout=120s");
    let installed = shell.run(parts);
    assert_eq!(
        installed,
        "deployment.apps/web\nservice/web\nserviceaccount/web\n"
    );
    shell.run("helm upgrade web ./web --wait --timeout=120s --set autoscaling.enabled=true,ingress.enabled=true,image.tag=2");
    shell.shows(
        parts,
        &[
            "horizontalpodautoscaler.autoscaling/web",
            "ingress.networking.k8s.io/web",
        ],
    );
    shell.run("helm rollback web 1 --wait --timeout=120s");
    assert_eq!(shell.run(parts), installed);
    shell.run("helm uninstall web --wait --timeout=120s");
    assert_eq!(shell.run(parts), "");
}

#[test]
fn a_drain_honours_a_budget() {
    let Some(shell) = Shell::start() else { return };
    shell.start_workloads();
    shell.run("kubectl create pdb db --selector=app=db --min-available=2");
    let healthy = "kubectl wait pdb/db --timeout=120s --for=jsonpath={.status.";
    shell.run(&format!("{healthy}currentHealthy}}=2"));
    let node_of_pod = "kubectl get pod db-0 -o jsonpath={.spec.nodeName}";
    let node = shell.run(node_of_pod);
    let drain = format!("kubectl drain {node} --ignore-daemonsets --timeout=");
    let refusal = shell.attempt(&format!("{drain}2s")).unwrap_err();
    assert!(
        refusal.contains("would violate the pod's disruption budget"),
        "{refusal}"
    );
    assert_eq!(shell.run(node_of_pod), node);

    shell.run(r#"kubectl patch pdb db -p {"spec":{"minAvailable":1}}"#);
    shell.run(&format!("{healthy}disruptionsAllowed}}=1"));
    shell.run(&format!("{drain}120s"));
    wait_until("the pod has moved", || {
        shell
            .attempt(node_of_pod)
            .ok()
            .filter(|now| !now.is_empty() && *now != node)
    });
}

#[test]
fn kubectl_shows_and_steers_workloads() {
    let Some(shell) = Shell::start() else { return };
    shell.start_workloads();
    for (workload, image) in [("sts/db", "db"), ("ds/logs", "logs")] {
        let wait = format!("kubectl rollout status {workload} --timeout=120s");
        for (change, tag) in [
            (format!("set image {workload} main={image}:2"), 2),
            (format!("rollout undo {workload}"), 1),
            (format!("rollout restart {workload}"), 1),
        ] {
            shell.run(&format!("kubectl {change}"));
            shell.run(&wait);
            let images = shell.run(&format!(
                "kubectl get pods -l app={image} -o jsonpath={{..spec.containers[0].image}}"
            ));
            assert_eq!(images, format!("{image}:{tag} {image}:{tag}"), "{change}");
        }
        shell.shows(
            &format!("kubectl rollout history {workload}"),
            &["\n2 ", "\n3 ", "\n4 "],
        );
    }
    shell.run("kubectl create cronjob nightly --image=job:1 --schedule=@yearly");
    shell.run("kubectl create job now --from=cronjob/nightly");
    shell.run("kubectl wait job/now --for=condition=Complete --timeout=120s");
    shell.run("kubectl autoscale sts db --max=3");
    shell.run("kubectl create ingress db --rule=/=db:80");
    shell.run("kubectl create service clusterip db --tcp=80");
    shell.run("kubectl create pdb db --selector=app=db --min-available=1");
    let all = [
        "statefulset.apps/db",
        "daemonset.apps/logs",
        "cronjob.batch/nightly",
        "job.batch/now",
        "autoscaling/db",
        "service/kubernetes",
    ];
    shell.shows("kubectl get all", &all);
    for kind in "sts ds job cronjob pvc pv sc sa hpa ingress pdb service endpointslice clusterrole/admin priorityclass node".split(' ') {
        shell.shows(&format!("kubectl describe {kind}"), &["Name:"]);
    }
    shell.shows(
        "kubectl auth can-i --list --as=anybody",
        &["selfsubjectrulesreviews"],
    );
}
