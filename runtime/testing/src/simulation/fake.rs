//! Stand-ins for outside systems.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use trimtab_core::{Error, Result};

use super::faults::{Fault, Site};
use super::world::{World, latency};

/// The state `S` of a faked outside system. Clones share it.
///
/// In a [`Simulation`](super::Simulation) it outlives crashes and its calls can fail. Elsewhere
/// they always succeed.
pub struct Fake<S> {
    pub(super) state: Arc<Mutex<S>>,
    pub(super) caller: Option<(Weak<World>, usize)>,
}

impl<S> std::fmt::Debug for Fake<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fake").finish_non_exhaustive()
    }
}

impl<S> Clone for Fake<S> {
    fn clone(&self) -> Self {
        Self {
            state: self.state.clone(),
            caller: self.caller.clone(),
        }
    }
}

impl<S: Default> Default for Fake<S> {
    fn default() -> Self {
        Self {
            state: Arc::default(),
            caller: None,
        }
    }
}

impl<S> Fake<S> {
    /// Makes a call, which the timeline shows under this name. It may fail before or after it takes
    /// effect.
    pub async fn call<T>(&self, name: &str, effect: impl FnOnce(&mut S) -> T) -> Result<T> {
        let Some((world, process)) = self
            .caller
            .as_ref()
            .and_then(|(world, process)| Some((world.upgrade()?, *process)))
        else {
            return Ok(effect(&mut self.state.lock()));
        };
        latency().await;
        world.only_for(process).await;
        let fault = world.pass(Site::Call, format_args!("the call `{name}`"));
        let is = |wanted| fault.is_some_and(|planned| planned.fault == wanted);
        world.die_of(fault, &[Fault::CrashBefore]).await;
        if is(Fault::Refusal) {
            return Err(Error::new(format!(
                "the simulation refused the call `{name}`"
            )));
        }
        let answer = effect(&mut self.state.lock());
        world.note("outside", name.to_owned());
        world.check_invariants();
        world
            .die_of(
                fault,
                &[Fault::CrashAfter, Fault::LeaderChange, Fault::StaleRestart],
            )
            .await;
        if is(Fault::LostReply) {
            Err(Error::new(format!(
                "the simulation lost the reply to `{name}`"
            )))
        } else {
            Ok(answer)
        }
    }

    /// A copy of the state, for a test to look at.
    pub fn state(&self) -> S
    where
        S: Clone,
    {
        self.state.lock().clone()
    }
}
