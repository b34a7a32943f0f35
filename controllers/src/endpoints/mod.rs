//! Publishes the addresses of each Service's pods, as EndpointSlices and as Endpoints.

mod backend;
mod slice_plan;
mod slices;
mod subset_plan;
mod subsets;
#[cfg(test)]
mod tests;

use std::time::Duration;

use trimtab::Bundle;
use trimtab_api::{EndpointSlice, Endpoints};

pub(crate) fn bundle() -> Bundle {
    Bundle::new()
        .controller::<slices::SliceController>()
        .controller::<subsets::EndpointsController>()
        .controller::<subsets::Leftovers>()
        // Their order and addresses follow generated names.
        .varying::<EndpointSlice>(&["endpoints"])
        .varying::<Endpoints>(&["subsets.addresses", "subsets.notReadyAddresses"])
}

/// Lets the changes of a large Service gather, since each of its writes is large.
async fn pause_for(pods: usize) {
    if pods > slice_plan::MOST_ENDPOINTS {
        let pods = pods.min(subset_plan::MOST_ADDRESSES);
        tokio::time::sleep(Duration::from_micros(500 * pods as u64)).await;
    }
}
