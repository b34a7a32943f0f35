//! Which of an app's controllers run.

use std::collections::BTreeSet;

use trimtab_controller::Registration;
use trimtab_core::resource::Kind;

use super::Bundle;
use crate::app::failure::{CommandResult, Failure};

/// The parts of a bundle that a cluster has itself.
#[derive(Clone, Default)]
pub(crate) struct StandIns {
    pub(super) kinds: Vec<Kind>,
    pub(super) controllers: Vec<&'static str>,
}

fn name(controller: &Registration) -> &'static str {
    controller.spec.map_or("", |spec| spec().name)
}

impl Bundle {
    /// With the controllers that run only on request, too.
    pub(crate) fn in_full(&self) -> Self {
        let mut full = self.clone();
        full.controllers.append(&mut full.extensions.on_request);
        full
    }

    /// Marks all that is in it so far as something that Kubernetes has itself, such as a scheduler.
    ///
    /// An operator that adds the bundle gets it on a store. On a cluster, and in its manifests, the
    /// bundle is left out unless `--controllers` names one of its controllers.
    pub fn stands_in_for_kubernetes(mut self) -> Self {
        self.stand_ins.kinds = self.kinds.clone();
        self.stand_ins.controllers = self.controller_names();
        self
    }

    /// Whether it has no controller of its own to run on a cluster.
    pub(crate) fn only_stands_in(&self) -> bool {
        let stand_ins = &self.stand_ins.controllers;
        !stand_ins.is_empty()
            && self.admissions.is_empty()
            && self
                .controllers
                .iter()
                .all(|one| stand_ins.contains(&name(one)))
    }

    /// Without what stands in for Kubernetes, unless that is asked for or is all that there is.
    pub(crate) fn for_kubernetes(&self, named: &[String]) -> Self {
        let (mut own, StandIns { kinds, controllers }) = (self.clone(), &self.stand_ins);
        if !self.only_stands_in()
            && !named
                .iter()
                .any(|name| controllers.contains(&name.as_str()))
        {
            own.kinds.retain(|kind| !kinds.contains(kind));
            own.controllers
                .retain(|one| !controllers.contains(&name(one)));
            own.extensions
                .on_request
                .retain(|one| !controllers.contains(&name(one)));
        }
        own
    }

    /// The controllers that Kubernetes does not have itself.
    #[doc(hidden)]
    pub fn own_controllers(&self) -> Vec<&'static str> {
        let mut names = self.controller_names();
        names.retain(|name| !self.stand_ins.controllers.contains(name));
        names
    }

    pub(crate) fn controller_names(&self) -> Vec<&'static str> {
        BTreeSet::from_iter(self.in_full().controllers.iter().map(name))
            .into_iter()
            .collect()
    }

    /// With the `named` controllers, or the usual ones if none is named, and the `enabled` ones.
    /// All kinds stay.
    pub(crate) fn select(&self, named: &[String], enabled: &[String]) -> CommandResult<Self> {
        let known = self.controller_names();
        let asked: Vec<&str> = named
            .iter()
            .chain(enabled)
            .map(String::as_str)
            .filter(|name| *name != NONE)
            .collect();
        if let Some(unknown) = asked.iter().find(|name| !known.contains(name)) {
            return Err(Failure::usage(format!(
                "no controller is named {unknown:?}; there are {}",
                known.join(", ")
            )));
        }
        let mut selected = self.in_full();
        selected.kinds = selected.declared_kinds();
        let usual = if named.is_empty() {
            self.controllers.len()
        } else {
            0
        };
        let all = std::mem::take(&mut selected.controllers)
            .into_iter()
            .enumerate();
        selected.controllers.extend(
            all.filter(|(at, one)| *at < usual || asked.contains(&name(one)))
                .map(|(_, one)| one),
        );
        Ok(selected)
    }
}

/// For `--controllers`, to only serve the API.
const NONE: &str = "none";
