//! Gives each aggregated ClusterRole the rules of the roles that it selects.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use trimtab::prelude::*;
use trimtab::resource::Selector;
use trimtab_api::{ClusterRole, PolicyRule};

pub(crate) fn bundle() -> Bundle {
    Bundle::new().controller::<Aggregation>()
}

/// Keeps the rules of aggregated ClusterRoles.
#[derive(Controller)]
#[controller(resource = ClusterRole, name = "clusterrole-aggregation", only = is_aggregated)]
#[controller(backoff(max = "60s"))]
struct Aggregation {
    #[controller(wakes = selecting_roles)]
    roles: Cache<ClusterRole>,
    #[controller(verbs(update))]
    client: Client<ClusterRole>,
}

fn is_aggregated(role: &ClusterRole) -> bool {
    role.aggregation_rule.is_some()
}

/// An invalid selector selects nothing.
fn selectors(role: &ClusterRole) -> impl Iterator<Item = Selector> {
    let all = (role.aggregation_rule.iter()).flat_map(|rule| &rule.cluster_role_selectors);
    all.filter_map(|selector| selector.compile().ok())
}

fn selecting_roles(part: &ClusterRole, roles: &Cache<ClusterRole>) -> Vec<Key> {
    let mut wholes = roles.by(|role| is_aggregated(role).then_some(""), "");
    wholes.retain(|whole| selectors(whole).any(|it| it.matches(&part.metadata.labels)));
    wholes.iter().map(|whole| whole.key()).collect()
}

/// The rules of the parts in their order, each once.
fn gathered(whole: &ClusterRole, parts: &[Arc<ClusterRole>]) -> Vec<PolicyRule> {
    let mut rules = Vec::new();
    let others = parts.iter().filter(|part| part.name() != whole.name());
    for rule in others.flat_map(|part| &part.rules) {
        if !rules.contains(rule) {
            rules.push(rule.clone());
        }
    }
    rules
}

impl Handle for Aggregation {
    async fn handle(&self, whole: &ClusterRole) -> Result<Outcome> {
        let parts =
            selectors(whole).flat_map(|selector| self.roles.peeking().select("", &selector));
        let rules = gathered(whole, &Vec::from_iter(parts));
        // Roles that select each other could otherwise reorder their rules for ever.
        if rules.len() != whole.rules.len() || rules.iter().any(|it| !whole.rules.contains(it)) {
            let replace = |role: &mut ClusterRole| role.rules.clone_from(&rules);
            self.client.update_exact(whole, replace).await?;
        }
        Ok(Outcome::done())
    }
}
