//! The steps and declarations of a thorough simulation.

use serde_json::Value;
use trimtab_core::resource::{Key, Resource};

use super::explore::Explored;
use super::{Simulation, Step};

impl Simulation {
    /// Adds Kubernetes' harsher [faults](super::Fault), and these checks:
    ///
    /// - The script ends as an empty cluster does that gets only its last spec.
    /// - Each pod has the present contents of its ConfigMaps and Secrets.
    /// - A value that was generated for a Secret stays.
    /// - No object but a pod is deleted and made again because of a fault.
    /// - No pass panics.
    pub fn thorough(self) -> Self {
        Self {
            is_thorough: true,
            ..self
        }
    }

    /// Makes it [thorough](Self::thorough), and also tries the valid edits of the script's first
    /// object of this kind: each field alone, each undone again, and some in pairs.
    ///
    /// It tries at most one edit for each seed. A failure names the fewest that it takes.
    pub fn explore<K: Resource>(mut self) -> Self {
        let name = std::any::type_name::<K>()
            .rsplit("::")
            .next()
            .unwrap_or_default();
        self.explored.push(Explored {
            kind: K::kind(),
            name,
        });
        self.thorough()
    }

    /// The user sends a merge patch that may make a spec which does not work. It is the step that
    /// [`explore`](Self::explore) takes and prints.
    pub fn edit<K: Resource>(self, key: impl Into<Key>, patch: Value) -> Self {
        let (kind, key) = (K::kind(), K::kind().scoped(&key.into()));
        self.then(Step::Edit {
            kind,
            key,
            patch,
            is_generated: false,
        })
    }

    /// Says that these fields may rightly depend on earlier specs, as a count of upgrades does. They are
    /// still compared between runs of one script. A generated key of a Secret that is named may change.
    pub fn ignore_history<K: Resource>(mut self, paths: &[&str]) -> Self {
        self.history.add_paths(K::kind(), paths);
        self
    }

    /// The same for whole objects, such as backups.
    pub fn ignore_history_objects<K: Resource>(mut self, which: fn(&K) -> bool) -> Self {
        self.history.add_objects(which);
        self
    }

    /// Says that pods read these ConfigMaps or Secrets again when they change, and need no restart.
    pub fn reloads<K: Resource>(mut self, which: fn(&K) -> bool) -> Self {
        self.reloaded.add_objects(which);
        self
    }
}
