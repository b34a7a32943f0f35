//! What a pod will come to need in the store, so that one that is accepted can be bound and get its
//! status.

use std::io;

use serde_json::Value;
use trimtab::resource::Room;

use super::{containers, host_ports, node_of};
use crate::rules::edit::Json;

/// Conditions, addresses and messages; and the same for each container, besides its image.
const STATUS_BYTES: usize = 16 << 10;
const CONTAINER_STATUS_BYTES: usize = 1 << 10;
/// The node's name, in the pod and in the key and the spec of its BoundPod, and that one's
/// metadata.
const BINDING_BYTES: usize = 4 << 10;
/// The BoundPod, the guards of the node's ports and of the services' snapshot, and the leader's
/// epoch.
const BINDING_KEYS: usize = 4;

pub(super) fn needed(pod: &Value) -> Room {
    // A status names the image twice.
    let own = containers(&pod["spec"])
        .map(|container| CONTAINER_STATUS_BYTES + 2 * container["image"].text().len());
    let mut room = Room::default();
    room.bytes = (STATUS_BYTES + own.sum::<usize>()).saturating_sub(size(&pod["status"]));
    if node_of(pod).is_none() {
        room.bytes += BINDING_BYTES + size(&pod["spec"]);
        room.keys = BINDING_KEYS + host_ports::count(pod);
    }
    room
}

/// The bytes of a value's JSON.
fn size(value: &Value) -> usize {
    struct Counter(usize);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    // Counting cannot fail.
    let _ = serde_json::to_writer(&mut counter, value);
    counter.0
}
