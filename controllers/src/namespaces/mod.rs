//! What every namespace holds: a default ServiceAccount and the server's certificate authority.

mod publisher;

mod service_account;
#[cfg(test)]
mod tests;

use trimtab::Bundle;

pub(crate) fn bundle() -> Bundle {
    Bundle::new()
        .given(trimtab::RootCa::default())
        .controller::<service_account::DefaultAccounts>()
        .controller::<publisher::RootCaPublisher>()
}
