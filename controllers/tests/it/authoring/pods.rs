//! Typed calls to subresources, and their scripts.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use trimtab::testing::{script_exec, script_logs, script_ports};
use trimtab::{Exec, ExecOutput, Logs};
use trimtab_api::{Container, Pod, PodTemplateSpec, StatefulSet};
use trimtab_controllers::{control_plane, simulated_nodes};

use super::*;

#[derive(Controller)]
#[controller(resource = Shop, retry(never), rule(group = "apps", resources("deployments/scale"), verbs(get), names(web)))]
struct Calls {
    #[controller(verbs(get), subresources(exec, log, portforward, eviction))]
    pods: Client<Pod>,
    #[controller(subresources(scale))]
    sets: Client<StatefulSet>,
    #[controller(given)]
    diary: Diary,
}

impl Handle for Calls {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        let pod = shop.key().sibling("db-0");
        match shop.spec.word.as_str() {
            "log" => self
                .diary
                .write(self.pods.logs(pod, Logs::all().tail(1)).await?),
            "port" => {
                let (mut connection, mut answer) =
                    (self.pods.port_forward(pod, 5432).await?, String::new());
                connection.write_all(b"ping").await?;
                connection.shutdown().await?;
                connection.read_to_string(&mut answer).await?;
                self.diary.write(answer);
            }
            "evict" => self.pods.evict(&self.pods.get(pod).await?.unwrap()).await?,
            "scale" => self.sets.scale("db", 2).await?,
            "undeclared" => self.pods.scale(pod, 2).await?,
            "container" => drop(
                self.pods
                    .exec(pod, Exec::new(["cat"]).container("other"))
                    .await?,
            ),
            program => self.diary.write(
                self.pods
                    .exec(pod, Exec::new([program]).stdin("input"))
                    .await?
                    .text()?,
            ),
        }
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn each_call_works_under_its_rule_and_can_be_scripted() -> Result<()> {
    let diary = Diary::default();
    let app = App::new("shops")
        .controller::<Calls>()
        .given(diary.clone())
        .with(control_plane())
        .with(simulated_nodes(1))
        .with(script_exec(|_, exec| match &*exec.command[0] {
            "cat" => ExecOutput::success(exec.stdin.clone().unwrap()),
            _ => ExecOutput::failure(3, "no"),
        }))
        .with(script_logs(|pod, container| {
            format!("old\n{pod} {container}\n")
        }))
        .with(script_ports(|_, port, mut connection| async move {
            let mut asked = String::new();
            connection.read_to_string(&mut asked).await?;
            connection
                .write_all(format!("{asked} {port}").as_bytes())
                .await
        }));
    let rules = json!(app.rbac().1).to_string();
    for rule in [
        r#""resources":["pods/exec"],"verbs":["create","get"]"#,
        r#""resources":["pods/log"],"verbs":["get"]"#,
        r#"{"apiGroups":["apps"],"resourceNames":["web"],"resources":["deployments/scale"],"verbs":["get"]}"#,
    ] {
        assert!(rules.contains(rule), "{rules} lacks {rule}");
    }
    let cluster = TestCluster::start(app).await?;
    apply(
        &cluster,
        [json!(StatefulSet::new(
            "db",
            1,
            PodTemplateSpec::new([("app", "db")], Container::new("main", "db"))
        ))],
    )
    .await?;
    let first = cluster.get::<Pod>("db-0").await?;
    for (word, expected) in [
        ("cat", "input"),
        ("false", "exited with 3: no"),
        ("container", "choose one of"),
        ("log", "default/db-0 main\n"),
        ("port", "ping 5432"),
        ("undeclared", "did not declare `scale`"),
        ("evict", ""),
        ("scale", ""),
    ] {
        match apply(&cluster, [shop("a", word)]).await {
            Ok(()) => assert_eq!(diary.take().concat(), expected),
            Err(error) => assert!(
                !expected.is_empty() && error.to_string().contains(expected),
                "{word}: {error}"
            ),
        }
    }
    assert_ne!(cluster.get::<Pod>("db-0").await?.uid(), first.uid());
    cluster.get::<Pod>("db-1").await.map(drop)
}
