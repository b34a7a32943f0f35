//! A stand-in lives until envtest stops it, or until the test that started it is gone.

use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Linux can signal a parent's death, but means its thread's, and Go ends threads at any time.
const LOOK_AGAIN: Duration = Duration::from_millis(100);
/// Of the temporary directories that envtest makes, and removes unless it is killed.
const TEMPORARY_PREFIX: &str = "k8s_test_framework_";

pub(crate) struct Lifetime {
    parent: u32,
    signals: [Signal; 2],
    temporary: Vec<PathBuf>,
}

impl Lifetime {
    pub(crate) fn new() -> std::io::Result<Self> {
        Ok(Self {
            parent: parent_id(),
            signals: [
                signal(SignalKind::terminate())?,
                signal(SignalKind::interrupt())?,
            ],
            temporary: Vec::new(),
        })
    }

    /// Has a directory removed if envtest made it and cannot do so. One that the suite named stays.
    pub(crate) fn uses(&mut self, dir: &Path) {
        if dir
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(TEMPORARY_PREFIX))
        {
            self.temporary.push(dir.to_owned());
        }
    }

    pub(crate) async fn ended(&mut self) {
        let [terminate, interrupt] = &mut self.signals;
        while parent_id() == self.parent {
            tokio::select! {
                biased;
                _ = terminate.recv() => return,
                _ = interrupt.recv() => return,
                () = tokio::time::sleep(LOOK_AGAIN) => {}
            }
        }
    }

    pub(crate) fn clean_up(self) {
        if parent_id() != self.parent {
            for dir in self.temporary {
                let _ = std::fs::remove_dir_all(dir);
            }
        }
    }
}
