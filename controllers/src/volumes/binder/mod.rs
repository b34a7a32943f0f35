//! Binds claims to volumes, and releases a volume whose claim is gone.
//!
//! A binding is the volume's `claimRef` and then the claim's `volumeName`. Each is written only if
//! its object is as it was read, and a pass that finds one half adds the other.

mod claims;
mod plan;
mod volumes;

use trimtab::Bundle;

pub(super) fn bundle() -> Bundle {
    Bundle::new()
        .controller::<claims::ClaimBinder>()
        .controller::<volumes::VolumeBinder>()
}
