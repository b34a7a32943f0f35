//! What may rightly differ between two runs of one script.

use std::sync::Arc;

use trimtab_core::backend::Document;
use trimtab_core::resource::{Kind, Resource};

type ObjectTest = Arc<dyn Fn(&Document) -> bool + Send + Sync>;

#[derive(Clone, Default)]
#[doc(hidden)]
#[expect(missing_debug_implementations, reason = "only the simulator names it")]
pub struct Varying {
    paths: Vec<(Kind, String)>,
    objects: Vec<ObjectTest>,
}

impl Varying {
    pub fn add_paths(&mut self, kind: Kind, paths: &[&str]) {
        self.paths
            .extend(paths.iter().map(|path| (kind.clone(), (*path).to_owned())));
    }

    pub fn add_objects<K: Resource>(&mut self, which: fn(&K) -> bool) {
        let test = move |object: &Document| {
            *object.kind() == K::kind() && object.decode().is_ok_and(|typed| which(&typed))
        };
        self.objects.push(Arc::new(test));
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.paths.extend(other.paths);
        self.objects.extend(other.objects);
    }

    pub fn paths(&self, kind: &Kind) -> Vec<&str> {
        self.paths
            .iter()
            .filter(|(of, _)| of == kind)
            .map(|(_, path)| path.as_str())
            .collect()
    }

    pub fn hides(&self, object: &Document) -> bool {
        self.objects.iter().any(|test| test(object))
    }
}
