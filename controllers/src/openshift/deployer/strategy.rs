//! Recreate and Rolling.

use tokio::time::{Instant, sleep};
use trimtab::prelude::*;
use trimtab_api::IntOrString;
use trimtab_api::openshift::{StrategyParams, StrategyType};

use super::steps::{Deployer, Deployment};
use crate::openshift::deploy::record::{self, DeploymentAnnotations};
use crate::openshift::seconds;
use crate::rollout::{Bounds, IntOrPercent};

pub(super) async fn run(deployer: &Deployer) -> Result<()> {
    let outcome = roll_out(deployer).await;
    match &outcome {
        Ok(()) => tracing::info!("{} is rolled out", deployer.new.name()),
        Err(error) => deployer.record_failure(error).await,
    }
    outcome
}

async fn roll_out(deployer: &Deployer) -> Result<()> {
    let strategy = &deployer.config.spec.strategy;
    if let StrategyType::Other(_) = strategy.type_ {
        return Err(Error::new(format!(
            "spec.strategy.type {} is not implemented: use another",
            strategy.type_
        )));
    }
    // A Custom program may call the deployer, which then goes by the parameters that are there.
    let rolling = strategy
        .rolling_params
        .as_ref()
        .filter(|_| strategy.type_ != StrategyType::Recreate);
    let params = rolling
        .or(strategy.recreate_params.as_ref())
        .cloned()
        .unwrap_or_default();
    let (others, limit) = (deployer.others().await?, seconds(params.timeout_seconds));
    let old = record::newest_complete(&others);
    for stray in others
        .iter()
        .filter(|other| Some(*other) != old && other.spec.replicas != 0)
    {
        deployer.scale(stray, 0, limit).await?;
    }
    deployer.run_hook("pre", params.pre.as_ref()).await?;
    match (rolling, old) {
        (Some(_), Some(old)) => roll(deployer, old, &params).await?,
        (Some(_), None) => try_one_first(deployer, &params).await?,
        (None, _) => {
            if let Some(old) = old {
                deployer.scale(old, 0, limit).await?;
                deployer.await_no_pods(old, limit).await?;
            }
            deployer.run_hook("mid", params.mid.as_ref()).await?;
        }
    }
    deployer
        .scale(&deployer.new, deployer.new.target(), limit)
        .await?;
    deployer
        .await_available(deployer.new.target(), limit)
        .await?;
    deployer.run_hook("post", params.post.as_ref()).await
}

async fn try_one_first(deployer: &Deployer, params: &StrategyParams) -> Result<()> {
    let (size, limit) = (
        deployer.new.target().min(1),
        seconds(params.timeout_seconds),
    );
    deployer
        .scale(&deployer.new, size.max(deployer.new.spec.replicas), limit)
        .await?;
    deployer.await_available(size, limit).await
}

fn int_or_percent(bound: Option<&IntOrString>) -> IntOrPercent {
    match bound {
        Some(IntOrString::Int(pods)) => IntOrPercent::Pods(count(*pods)),
        other => IntOrPercent::Percent(other.and_then(IntOrString::percent).unwrap_or(25)),
    }
}

fn count(replicas: i32) -> u32 {
    replicas.try_into().unwrap_or(0)
}

fn replicas(count: u32) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

/// Rounds of raising the new and lowering the old, until the old has no pods.
async fn roll(deployer: &Deployer, old: &Deployment, params: &StrategyParams) -> Result<()> {
    let (surge, unavailable) = (
        int_or_percent(params.max_surge.as_ref()),
        int_or_percent(params.max_unavailable.as_ref()),
    );
    let (bounds, limit) = (
        Bounds::rolling(count(deployer.new.target()), surge, unavailable),
        seconds(params.timeout_seconds),
    );
    let (mut old_size, mut new_size) =
        (count(old.spec.replicas), count(deployer.new.spec.replicas));
    let (mut most_available, mut progressed) = (0, Instant::now());
    while old_size > 0 {
        let before = (old_size, new_size, most_available);
        new_size = bounds.raised(old_size, new_size);
        deployer
            .scale(&deployer.new, replicas(new_size), limit)
            .await?;
        sleep(seconds(params.update_period_seconds.unwrap_or(1))).await;
        let available = count(
            deployer
                .read(&deployer.new)
                .await?
                .status
                .available_replicas,
        );
        (old_size, most_available) = (
            bounds.lowered(old_size, available),
            available.max(most_available),
        );
        deployer.scale(old, replicas(old_size), limit).await?;
        if (old_size, new_size, most_available) != before {
            progressed = Instant::now();
        } else if progressed.elapsed() >= limit {
            let (name, waited) = (deployer.new.name(), limit.as_secs());
            return Err(Error::new(format!(
                "timed out after {waited} s with {available} of {new_size} pods of {name} available"
            )));
        } else {
            sleep(seconds(params.interval_seconds.unwrap_or(1))).await;
        }
    }
    Ok(())
}
