//! Gives each namespace a block of user ids and an SELinux label of its own.
//!
//! The namespaces' annotations are the only record. Whoever starts to lead reads them all before
//! the first pass.

mod blocks;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use trimtab::cli::Launch;
use trimtab::prelude::*;
use trimtab::{ApiReason, Bundle};
use trimtab_api::Namespace;

use self::blocks::{BlockAllocator, UidRange, mcs_label};

pub(super) const UID_RANGE: &str = "openshift.io/sa.scc.uid-range";
pub(super) const MCS: &str = "openshift.io/sa.scc.mcs";

#[derive(clap::Args)]
#[command(next_help_heading = "OpenShift")]
struct AllocationFlags {
    /// The user ids that uid-allocation hands out, and the size of a namespace's block
    #[arg(long, value_name = "FIRST-LAST/SIZE", default_value_t)]
    uid_range: UidRange,
}

pub(super) fn settings() -> Bundle {
    let paths = [UID_RANGE, MCS].map(|key| format!("metadata.annotations.{key}"));
    let bundle = Bundle::new().varying::<Namespace>(&[paths[0].as_str(), paths[1].as_str()]);
    bundle
        .given(UidRange::default())
        .flags(|flags: AllocationFlags, launch: &mut Launch| {
            launch.given(flags.uid_range);
            Ok(())
        })
}

/// Gives each namespace a block of user ids and an SELinux label of its own.
#[derive(Controller)]
#[controller(resource = Namespace, name = "uid-allocation", resync = "10m", workers = 1)]
#[controller(retry(limit = 5), rate(per_second = 1, burst = 10))]
pub(super) struct Allocation {
    namespaces: Cache<Namespace>,
    #[controller(verbs(list, update))]
    writer: Client<Namespace>,
    #[controller(given)]
    range: UidRange,
    #[controller(default)]
    allocator: Arc<Mutex<BlockAllocator>>,
    #[controller(default)]
    has_listed: Arc<AtomicBool>,
}

impl Allocation {
    /// A new cache may lag behind the last leader's writes, which a direct read does not.
    async fn list_once(&self) -> Result<()> {
        if !self.has_listed.load(Ordering::Relaxed) {
            for namespace in self.writer.list(Query::all()).await?.items {
                let text = namespace.annotation(UID_RANGE).unwrap_or_default();
                self.allocator
                    .lock()
                    .mark_used(self.range.blocks_under(text));
            }
            self.has_listed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Handle for Allocation {
    async fn start(&self) -> Result<()> {
        let (allocator, range) = (self.allocator.clone(), self.range);
        self.namespaces.observe(move |change| {
            if let Some(text) = change
                .after()
                .and_then(|namespace| namespace.annotation(UID_RANGE))
            {
                allocator.lock().mark_used(range.blocks_under(text));
            }
        });
        Ok(())
    }

    async fn handle(&self, namespace: &Namespace) -> Result<Outcome> {
        if namespace.annotation(UID_RANGE).is_some() {
            return Ok(Outcome::done());
        }
        self.list_once().await?;
        let block = self
            .allocator
            .lock()
            .reserve(namespace.uid(), self.range.block_count());
        let block = block.ok_or_else(|| {
            Error::new(format!(
                "every block of {} is in use: widen --uid-range",
                self.range
            ))
        })?;
        let annotate = |namespace: &mut Namespace| {
            let annotations = &mut namespace.metadata.annotations;
            if !annotations.contains_key(UID_RANGE) {
                annotations.insert(UID_RANGE.to_owned(), self.range.block(block));
                annotations
                    .entry(MCS.to_owned())
                    .or_insert_with(|| mcs_label(block));
            }
        };
        let written = self.writer.update(namespace, annotate).await;
        match &written {
            Ok(stored) => self.allocator.lock().mark_used(
                self.range
                    .blocks_under(stored.annotation(UID_RANGE).unwrap_or_default()),
            ),
            // The write may have landed, or may yet: the block stays this namespace's.
            Err(error) if error.is(ApiReason::OutcomeUnknown) => {
                self.allocator.lock().mark_outcome_unknown(namespace.uid())
            }
            Err(_) => {}
        }
        self.allocator.lock().release(namespace.uid());
        super::unless_gone(written)?;
        Ok(Outcome::done())
    }
}
