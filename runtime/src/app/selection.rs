//! Which of an app's controllers run.

use std::collections::BTreeSet;

use super::Bundle;
use super::failure::{Done, Failure};
use crate::controller::Registration;

fn name(controller: &Registration) -> &'static str {
    controller.spec.map_or("", |spec| spec().name)
}

impl Bundle {
    /// With the controllers that run only on request, too.
    pub(super) fn in_full(&self) -> Self {
        let mut full = self.clone();
        full.controllers.append(&mut full.extensions.on_request);
        full
    }

    pub(super) fn controller_names(&self) -> Vec<&'static str> {
        BTreeSet::from_iter(self.in_full().controllers.iter().map(name)).into_iter().collect()
    }

    /// With the `named` controllers, or the usual ones if none is named, and the `enabled` ones. All kinds stay.
    pub(super) fn select(&self, named: &[String], enabled: &[String]) -> Done<Self> {
        let known = self.controller_names();
        let asked: Vec<&str> = named.iter().chain(enabled).map(String::as_str).filter(|name| *name != NONE).collect();
        if let Some(unknown) = asked.iter().find(|name| !known.contains(name)) {
            return Err(Failure::usage(format!("no controller is named {unknown:?}; there are {}", known.join(", "))));
        }
        let mut selected = self.in_full();
        selected.kinds = selected.all_kinds();
        let usual = if named.is_empty() { self.controllers.len() } else { 0 };
        let all = std::mem::take(&mut selected.controllers).into_iter().enumerate();
        selected
            .controllers
            .extend(all.filter(|(at, one)| *at < usual || asked.contains(&name(one))).map(|(_, one)| one));
        Ok(selected)
    }
}

/// For `--controllers`, to only serve the API.
const NONE: &str = "none";
