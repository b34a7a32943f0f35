//! The certificate authority of the API server, for controllers.

use std::sync::{Arc, OnceLock};

/// What signed the API server's certificate. `run` gives it to each `#[controller(given)]` field of
/// this type.
#[derive(Clone, Debug, Default)]
pub struct RootCa(pub(crate) Arc<OnceLock<String>>);

impl RootCa {
    #[doc(hidden)]
    pub fn of(pem: String) -> Self {
        Self(Arc::new(pem.into()))
    }

    /// It is empty where this process serves no API, as in a test.
    pub fn pem(&self) -> &str {
        self.0.get().map_or("", String::as_str)
    }
}
