//! An operator framework that runs on an embedded store, on etcd or on Kubernetes.
//!
//! A kind derives [`Resource`](macro@Resource). A controller derives
//! [`Controller`](macro@Controller) and implements [`Handle`], and the types of its fields say what
//! it may read and write. An [`App`] holds them: [`App::main`] makes it a program, and [`testing`]
//! runs the same value in tests.
//!
//! ```
//! use trimtab::{kinds::Lease, prelude::*, testing::TestCluster};
//!
//! #[derive(Resource, Clone)]
//! #[resource(group = "example.com", version = "v1")]
//! struct Seat {
//!     metadata: ObjectMeta,
//!     holder: String,
//! }
//!
//! #[derive(Controller)]
//! #[controller(resource = Seat)]
//! struct Seats {
//!     leases: Owned<Lease>,
//! }
//!
//! impl Handle for Seats {
//!     async fn handle(&self, seat: &Seat) -> Result<Outcome> {
//!         self.leases.apply(seat, Desired::new().set("spec.holderIdentity", &seat.holder)).await?;
//!         Ok(Outcome::done())
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<()> {
//! let cluster = TestCluster::start(App::new("seats").controller::<Seats>()).await?;
//! cluster.apply("{apiVersion: example.com/v1, kind: Seat, metadata: {name: front}, holder: ada}").await?;
//! cluster.settle().await?;
//! assert_eq!(cluster.get::<Lease>("front").await?.spec.holder_identity, "ada");
//! # Ok(())
//! # }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Read and write from a controller | [`Cache`], [`Owned`], [`Client`], [`StatusWriter`], [`Recorder`], [`Trigger`] |
//! | Judge workloads, and roll their pods | [`Rollout`], [`checksum`] |
//! | Change or check the writes of any kind | [`admission`] |
//! | End a pass | [`Outcome`], [`Error`] |
//! | Use conditions, quantities, selectors and hooks | [`resource`] |
//! | Serve a kind in several versions | [`convert`] |
//! | Add flags and subcommands | [`cli`] |
//!
//! # Features
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `sqlite` | yes | The embedded store |
//! | `server` | yes | The Kubernetes API over a store |
//! | `kubernetes` | yes | Running on a real cluster |
//! | `etcd` | no | The etcd store. Building it needs `protoc`. |
//! | `k8s-openapi-0_29` | no | That crate's types as resources |
//! | `kube-5` | no | A `kube::Client` for the operator's cluster or store and for a test cluster, and `kube_resource!` |
//! | `opentelemetry` | no | The spans of passes, over OTLP |
//!
//! # Compatibility
//!
//! What these pages show is kept; what they hide, such as `__private`, is not. Signatures name
//! these other crates: `serde` 1, `serde_json` 1, `schemars` 1, `clap` 4 (in [`cli`]), `tokio` 1
//! (in [`resource::ByteStream`]) and `futures-core` 0.3 (in [`Client::watch`]).

#[doc(hidden)]
pub use trimtab_operator::__private;
#[doc(inline)]
pub use trimtab_operator::*;
#[cfg(feature = "server")]
#[doc(inline)]
pub use trimtab_server::{Credentials, Scope};
#[doc(inline)]
pub use trimtab_testing as testing;
