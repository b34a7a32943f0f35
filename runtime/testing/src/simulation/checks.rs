//! The course of a run, and the checks that need no code.

use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;
use trimtab_controller::PendingState;
use trimtab_core::backend::Document;
use trimtab_core::kinds::{Event, Lease};
use trimtab_core::resource::Resource;

use super::Step;
use super::expected::{Expected, Lens};
use super::journal::Origin;
use super::processes::Wait;
use super::run::{Ending, RunResult};
use super::snapshot::Snapshot;
use super::user::{RECOVERY, User};

/// A settled operator is watched for this long, and may do this much.
const REST: Duration = Duration::from_secs(5);
const MOST_IDLE_WRITES: usize = 50;
const MOST_IDLE_WAKES: u64 = 500;

impl User<'_> {
    pub(super) async fn play(
        &mut self,
        steps: &[&Step],
        expected: Option<&Expected>,
    ) -> RunResult<Ending> {
        self.settle(Wait::UntilSettled).await?;
        self.world.log.lock().journal.oldest_view = self.world.registry.revision();
        let empty = self.snapshot(Lens::Whole, |_| false);
        let there_before: Vec<_> = self
            .objects()
            .iter()
            .map(|object| object.uid().to_owned())
            .collect();
        for step in steps {
            self.take(step).await?;
        }
        let is_bad_spec = self.end_script().await?;
        if !is_bad_spec {
            self.check_nothing_is_stuck(|object| !self.is_held_on_purpose(object))?;
        }
        let snapshot = match expected {
            Some(expected) => self.reach(expected, |_| true).await?,
            None => self.snapshot(Lens::Whole, |_| true),
        };
        let mut ending = self.ending(snapshot, expected.is_none());
        expected.map_or(Ok(()), |expected| expected.check_the_way(&ending))?;
        self.check_it_rests().await?;
        // A finalizer may rightly fail at a spec that does not work.
        if is_bad_spec || matches!(steps, [Step::Begin(_)]) {
            return Ok(ending);
        }

        // Whatever is there once the user's own objects are gone has leaked.
        for (kind, key) in std::mem::take(&mut self.made).into_iter().rev() {
            if self.world.state.document(&kind, &key).is_some() {
                self.delete(&kind, &key).await?;
                self.pause(format_args!("deleting {} {key}", kind.name()))
                    .await?;
            }
        }
        self.settle(Wait::UntilSettled).await?;
        self.check_nothing_is_stuck(|_| true)?;
        let is_new = |object: &Document| !there_before.iter().any(|uid| uid == object.uid());
        ending.retained = self
            .reach(&Expected::emptied(empty, expected), is_new)
            .await?;
        Ok(ending)
    }

    /// Waits for the controllers, and tells whether edits have led to a spec that does not work.
    async fn end_script(&self) -> RunResult<bool> {
        if self.has_edited {
            let (has_settled, troubles) = (self.settle(Wait::UntilStalled).await?, self.troubles());
            if troubles.go_beyond(&self.usual_troubles) && (has_settled || troubles.has_cause) {
                return Ok(true);
            }
        }
        self.settle(Wait::UntilSettled).await.map(|_| false)
    }

    fn ending(&self, snapshot: Snapshot, is_clean: bool) -> Ending {
        let mut ending = Ending {
            snapshot,
            ..Ending::default()
        };
        if !self.world.is_thorough {
            return ending;
        }
        if is_clean {
            ending.timeless = self.snapshot(Lens::Timeless, |_| true);
            (ending.troubles, ending.usual_troubles) =
                (self.troubles(), self.usual_troubles.clone());
        }
        let journal = &self.world.log.lock().journal;
        let declared = &self.simulation.history;
        for secret in self.world.registry.peek_all("secrets", None) {
            let (value, paths) = (secret.shared_value(), declared.paths(secret.kind()));
            let is_the_operators = journal.creator(&secret) != Origin::User
                || journal.rewritten.iter().any(|(key, _)| key == secret.key());
            for (key, text) in value["data"]
                .as_object()
                .into_iter()
                .flatten()
                .filter(|_| is_the_operators)
            {
                let place = (secret.key().clone(), key.clone());
                let may_change = declared.hides(&secret)
                    || paths.contains(&"data")
                    || paths.contains(&&*format!("data.{key}"));
                if journal.rewritten.contains(&place) && !may_change {
                    ending.rewritten.insert(place.clone());
                }
                ending.secrets.insert(place, text.clone());
            }
        }
        Ending {
            destroyed: journal.destroyed.clone(),
            user_writes: journal.user_writes.clone(),
            objects: journal.count(),
            ..ending
        }
    }

    /// The state, which must be the expected one, if need be after resyncs and timers have run.
    async fn reach(
        &self,
        expected: &Expected,
        counts: impl Fn(&Document) -> bool,
    ) -> RunResult<Snapshot> {
        let mut snapshot = self.snapshot(expected.lens, &counts);
        if expected.check(&snapshot).is_err() {
            sleep(RECOVERY).await;
            self.end_script().await?;
            snapshot = self.snapshot(expected.lens, &counts);
            expected.check(&snapshot)?;
        }
        Ok(snapshot)
    }

    /// Whether a controller says that the deletion waits for something.
    pub(super) fn is_held_on_purpose(&self, object: &Document) -> bool {
        self.processes.pending().iter().any(|pending| {
            (&pending.kind, &pending.key) == (object.kind(), object.key())
                && matches!(pending.state, PendingState::Waiting | PendingState::Busy)
        }) || self.simulation.has_guests() && self.world.log.lock().journal.refused.is_empty()
    }

    pub(super) fn check_nothing_is_stuck(&self, counts: impl Fn(&Document) -> bool) -> RunResult {
        let Some(stuck) = self
            .objects()
            .into_iter()
            .find(|object| object.is_deleting() && counts(object))
        else {
            return Ok(());
        };
        let why = match &stuck.shared_value()["metadata"]["finalizers"] {
            Value::Null => "it has no finalizer, but nothing ends its deletion".to_owned(),
            finalizers => format!("its finalizers: {finalizers}"),
        };
        Err(format!(
            "it leaks: {} {} is deleted but stays; {why}",
            stuck.kind().name(),
            stuck.key()
        )
        .into())
    }

    async fn check_it_rests(&self) -> RunResult {
        let (writes, wakes) = self.processes.work();
        sleep(REST).await;
        let (writes_now, wakes_now) = self.processes.work();
        let (writes, wakes) = (writes_now - writes, wakes_now.saturating_sub(wakes));
        if writes > MOST_IDLE_WRITES || wakes > MOST_IDLE_WAKES {
            return Err(format!(
                "it loops hot: {writes} writes and {wakes} passes in {REST:?} with nothing to do"
            )
            .into());
        }
        Ok(())
    }

    /// All that is compared.
    pub(super) fn objects(&self) -> Vec<Document> {
        let passed_over = [Event::kind(), Lease::kind()];
        let kinds = self
            .simulation
            .kinds
            .iter()
            .filter(|kind| !kind.spec().read_only && !passed_over.contains(kind));
        let mut objects: Vec<_> = kinds
            .flat_map(|kind| self.world.registry.peek_all(kind.id(), None))
            .collect();
        objects.retain(|object| !self.simulation.app.bundle.varying.hides(object));
        objects
    }
}
