//! What a controller is.

use trimtab_core::resource::Resource;
use trimtab_core::{Error, Result};

use super::{ControllerSpec, Outcome, Wiring};

/// A struct whose fields say what it reads and writes. Derive it, and implement [`Handle`].
pub trait Controller: Sized + Send + Sync + 'static {
    /// The kind that it handles.
    type Resource: Resource;

    #[doc(hidden)]
    fn spec() -> ControllerSpec;

    #[doc(hidden)]
    fn wire(wiring: &mut Wiring<'_, Self::Resource>) -> Result<Self>;
}

/// What a controller does.
///
/// One key is never handled twice at once; different keys are. A pass sees every write that this
/// process has made.
#[expect(unused_variables, reason = "the names document the arguments")]
pub trait Handle: Controller {
    /// Brings the world into line with an object. It is given the newest state, never what
    /// happened.
    fn handle(&self, object: &Self::Resource) -> impl Future<Output = Result<Outcome>> + Send;

    /// Called in place of `handle` once the object is being deleted.
    ///
    /// With `#[controller(finalizer = "..")]` the object stays until this returns
    /// [`Outcome::done`]. Without it, this is called only while something else keeps the object.
    fn finalize(&self, object: &Self::Resource) -> impl Future<Output = Result<Outcome>> + Send {
        async { Ok(Outcome::done()) }
    }

    /// Called when an error will not be retried. If this fails too, the pass is tried again.
    fn gave_up(
        &self,
        object: &Self::Resource,
        error: &Error,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Called once before the first pass, when the caches are full: the place to add observers and
    /// pollers. It is called again, a second later, if it fails.
    fn start(&self) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}
