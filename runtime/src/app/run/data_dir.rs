//! The directory in which a run keeps its kubeconfig, and its node's pods.

use std::fs::File;
use std::path::PathBuf;

use crate::app::backend::BackendFlags;
use crate::app::failure::Done;

pub(super) struct DataDir {
    pub(super) path: PathBuf,
    _lock: Option<File>,
}

impl DataDir {
    /// `--data-dir`, or a folder below it if another process has that and this run's objects live elsewhere.
    pub(super) fn claim(flags: &BackendFlags) -> Done<Self> {
        // The embedded store takes the lock itself, and a run on Kubernetes keeps no files.
        #[cfg(feature = "server")]
        if !flags.is_embedded() && !flags.is_kubernetes() {
            return Self::first_free(&flags.data_dir);
        }
        Ok(Self { path: flags.data_dir.clone(), _lock: None })
    }

    #[cfg(feature = "server")]
    fn first_free(wanted: &std::path::Path) -> Done<Self> {
        use crate::store::lock::try_acquire;

        let taken = match try_acquire(wanted)? {
            Ok(lock) => return Ok(Self { path: wanted.to_owned(), _lock: Some(lock) }),
            Err(taken) => taken,
        };
        let mut number = 2_u64;
        loop {
            let path = wanted.join(format!("run-{number}"));
            if let Ok(lock) = try_acquire(&path)? {
                tracing::warn!("{taken}, so this run keeps its kubeconfig and other files in {}", path.display());
                return Ok(Self { path, _lock: Some(lock) });
            }
            number += 1;
        }
    }
}
