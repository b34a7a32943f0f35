//! A pod's `eviction` subresource: a delete that its disruption budget must allow.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use trimtab_admission::WriteOptions;
use trimtab_core::backend::{
    Action, ApiResult, Backend, Document, Filter, ListOptions, Patch, Write, Written,
};
use trimtab_core::{ApiError, ApiReason, DeleteOptions, Time};
use trimtab_store::registry::Registry;

use crate::json::{self, Json};

const BUDGETS: &str = "poddisruptionbudgets.policy";
/// Kubernetes' limit on the evictions that a budget's controller has yet to see.
const MOST_DISRUPTED: usize = 2000;
const ATTEMPTS: usize = 64;

pub(crate) async fn evict(
    registry: &Registry,
    write: Write,
    options: &WriteOptions,
) -> ApiResult<Written> {
    let Action::Create(eviction) = &write.action else {
        return Err(ApiError::new(
            ApiReason::MethodNotAllowed,
            "an eviction can only be created",
        ));
    };
    let asked = &eviction["deleteOptions"];
    let dry_run = write.dry_run || !asked["dryRun"].list().is_empty();
    // This changes nothing, and lets admission judge the request.
    let admitted = registry
        .write_through_stages(
            Write {
                dry_run,
                ..write.clone()
            },
            options,
            true,
        )
        .await?;
    let mut attempt = 0;
    loop {
        attempt += 1;
        let pod = registry.get(&write.kind, &write.key).await?;
        let delete = delete_options(asked, &pod)?;
        match evict_pod(registry, &pod, delete, dry_run).await {
            Err(error) if error.is(ApiReason::Conflict) && attempt < ATTEMPTS => {}
            evicted => {
                return evicted.map(|written| Written {
                    warnings: admitted.warnings,
                    ..written
                });
            }
        }
    }
}

fn delete_options(asked: &Value, pod: &Document) -> ApiResult<DeleteOptions> {
    for (field, present) in [
        ("uid", pod.uid()),
        ("resourceVersion", &pod.revision().to_string()),
    ] {
        if asked["preconditions"][field]
            .as_str()
            .is_some_and(|wanted| wanted != present)
        {
            return Err(ApiError::conflict(
                pod.kind(),
                pod.key(),
                format!("Precondition failed: the {field} differs"),
            ));
        }
    }
    let mut options = DeleteOptions::default();
    options.grace_period = asked["gracePeriodSeconds"].as_i64();
    options.propagation = Deserialize::deserialize(&asked["propagationPolicy"]).ok();
    options.uid = Some(pod.uid().to_owned());
    Ok(options)
}

async fn evict_pod(
    registry: &Registry,
    pod: &Document,
    mut options: DeleteOptions,
    dry_run: bool,
) -> ApiResult<Written> {
    let object = pod.value()?;
    let is_running = !pod.is_deleting()
        && !matches!(
            object["status"]["phase"].text(),
            "Pending" | "Succeeded" | "Failed"
        );
    let budget = if is_running {
        budget_of(registry, pod, &object).await?
    } else {
        None
    };
    let is_counted = match budget {
        Some(budget) => take_disruption(registry, &budget, pod, &object, dry_run).await?,
        None => false,
    };
    // A pod that goes without being counted must still be in the state that allows that.
    let version = (!is_counted).then(|| pod.revision().to_string());
    let condition = json!({
        "type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI",
        "message": "Eviction API: evicting", "lastTransitionTime": Time::now(),
    });
    let mut patch =
        json!({ "metadata": { "uid": pod.uid() }, "status": { "conditions": [condition] } });
    if let Some(version) = &version {
        patch["metadata"]["resourceVersion"] = version.as_str().into();
    }
    if pod.is_deleting() || dry_run {
        options.resource_version = version;
    } else {
        step(registry, status_write(pod, Patch::Strategic(patch))).await?;
    }
    step(
        registry,
        Write {
            dry_run,
            ..Write::new(pod.kind(), pod.key().clone(), Action::Delete(options))
        },
    )
    .await
}

async fn step(registry: &Registry, write: Write) -> ApiResult<Written> {
    registry
        .write_through_stages(
            write,
            &WriteOptions {
                is_admitted: true,
                ..WriteOptions::default()
            },
            false,
        )
        .await
}

fn status_write(object: &Document, patch: Patch) -> Write {
    Write {
        subresource: Some("status".to_owned()),
        ..Write::new(object.kind(), object.key().clone(), Action::Patch(patch))
    }
}

async fn budget_of(
    registry: &Registry,
    pod: &Document,
    object: &Value,
) -> ApiResult<Option<Document>> {
    let Some(kind) = registry.kind(BUDGETS) else {
        return Ok(None);
    };
    let filter = Filter {
        namespace: Some(pod.key().namespace().to_owned()),
        ..Filter::default()
    };
    let mut budgets = registry
        .list(
            &kind,
            ListOptions {
                filter,
                ..ListOptions::default()
            },
        )
        .await?
        .items;
    let labels = json::labels(object);
    let selects = |budget: Arc<Value>| {
        budget["spec"]
            .get("selector")
            .and_then(json::selector)
            .is_some_and(|selector| selector.matches(&labels))
    };
    budgets.retain(|budget| selects(budget.shared_value()));
    match budgets.len() {
        0 | 1 => Ok(budgets.pop()),
        _ => Err(ApiError::new(
            ApiReason::Internal,
            "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
        )),
    }
}

/// Whether the budget counted the eviction. It need not for a pod that serves nobody.
async fn take_disruption(
    registry: &Registry,
    document: &Document,
    pod: &Document,
    object: &Value,
    dry_run: bool,
) -> ApiResult<bool> {
    let (budget, name) = (document.shared_value(), document.key().name());
    let status = &budget["status"];
    let [healthy, desired, allowed, observed] = [
        "currentHealthy",
        "desiredHealthy",
        "disruptionsAllowed",
        "observedGeneration",
    ]
    .map(|field| status[field].as_i64().unwrap_or(0));
    let is_ready = object["status"]["conditions"]
        .list()
        .iter()
        .any(|it| it["type"] == "Ready" && it["status"] == "True");
    if !is_ready
        && (budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow"
            || (healthy >= desired && desired > 0))
    {
        return Ok(false);
    }
    if observed < budget["metadata"]["generation"].as_i64().unwrap_or(0) {
        return Err(violated(
            format!("The disruption budget {name} is still being processed by the server."),
            Some(10),
        ));
    }
    // An earlier attempt of this eviction may have been counted already.
    if !status["disruptedPods"][pod.key().name()].is_null() {
        return Ok(true);
    }
    if allowed <= 0 || status["disruptedPods"].entries().count() > MOST_DISRUPTED {
        return Err(violated(
            format!(
                "The disruption budget {name} needs {desired} healthy pods and has {healthy} currently"
            ),
            None,
        ));
    }
    let patch = json!({
        "metadata": { "resourceVersion": document.revision().to_string() },
        "status": { "disruptionsAllowed": allowed - 1, "disruptedPods": { pod.key().name(): Time::now() } },
    });
    step(
        registry,
        Write {
            dry_run,
            ..status_write(document, Patch::Merge(patch))
        },
    )
    .await
    .map(|_| true)
}

fn violated(cause: String, retry_after: Option<u32>) -> ApiError {
    let details = json!({ "causes": [{ "reason": "DisruptionBudget", "message": cause }], "retryAfterSeconds": retry_after });
    ApiError::new(
        ApiReason::TooManyRequests,
        "Cannot evict pod as it would violate the pod's disruption budget.",
    )
    .with_status_patch(json!({ "details": details }))
}
