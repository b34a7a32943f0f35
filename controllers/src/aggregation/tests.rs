use serde_json::Value;
use trimtab::Cluster;
use trimtab::prelude::*;
use trimtab::testing::Simulation;
use trimtab_api::ClusterRole;

use crate::test_support::*;

fn part(name: &str, of: &str, resources: &[&str]) -> Value {
    let rule = |resource| json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]});
    let rules = Vec::from_iter(resources.iter().map(rule));
    manifest::<ClusterRole>(
        name,
        json!({"metadata": {"labels": {"of": of}}, "rules": rules}),
    )
}

fn whole(name: &str, of: &str) -> Value {
    let rule = json!({"clusterRoleSelectors": [{"matchLabels": {"of": name}}]});
    let fields = json!({"metadata": {"labels": {"of": of}}, "aggregationRule": rule});
    manifest::<ClusterRole>(name, fields)
}

async fn resources(cluster: &Cluster, role: &str) -> Vec<String> {
    let rules = get::<ClusterRole>(cluster, role).await.rules;
    rules.into_iter().flat_map(|rule| rule.resources).collect()
}

#[test]
fn rules_are_gathered_once_each_and_through_other_aggregates_under_faults() {
    Simulation::new(app(0))
        .apply(whole("top", "top"))
        .apply(whole("middle", "top"))
        .apply(part("b", "middle", &["pods", "secrets"]))
        .apply(part("a", "middle", &["services", "pods"]))
        .apply(part("c", "top", &["nodes"]))
        .settle()
        .act("read the rules", |cluster| async move {
            let expected = ["nodes", "services", "pods", "secrets"];
            assert_eq!(resources(&cluster, "top").await, expected);
            Ok(())
        })
        .apply(part("b", "nothing", &["pods", "secrets"]))
        .delete::<ClusterRole>("c")
        .settle()
        .act("read them again", |cluster| async move {
            assert_eq!(resources(&cluster, "top").await, ["services", "pods"]);
            Ok(())
        })
        .seeds(8)
        .run()
        .unwrap();
}
