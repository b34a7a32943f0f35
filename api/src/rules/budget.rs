//! The rules of PodDisruptionBudgets.

use super::field::{Field, NOT_NEGATIVE};
use super::plain::Rules;
use super::workload::share;
use super::{conditions, labels};

pub(crate) const POD_DISRUPTION_BUDGET: Rules = Rules {
    check: |budget| check(budget.get("spec")),
    check_status: |budget, _| status(budget.get("status")),
    ..Rules::with_generations("poddisruptionbudget")
};

fn check(spec: Field) {
    spec.must(
        !spec.has("minAvailable") || !spec.has("maxUnavailable"),
        "minAvailable and maxUnavailable cannot be both set",
    );
    share(spec.get("minAvailable"), 100);
    share(spec.get("maxUnavailable"), 100);
    labels::selector(spec.get("selector"));
    spec.get("unhealthyPodEvictionPolicy")
        .if_set_one_of(&["AlwaysAllow", "IfHealthyBudget"]);
}

fn status(status: Field) {
    conditions::check(status.get("conditions"));
    for name in [
        "disruptionsAllowed",
        "currentHealthy",
        "desiredHealthy",
        "expectedPods",
    ] {
        status.get(name).in_range(NOT_NEGATIVE);
    }
}
