//! How a kind takes part in its writes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Kind;
use crate::resource::api_error::ApiError;
use crate::resource::sealed::Sealed;
use crate::resource::{Key, Violations};

/// Defaults, validation and behaviour of a kind, on the JSON of its hub version.
///
/// Hooks are synchronous and may run more than once for a write, so they act only through their arguments.
/// `old` is `None` on create. For typed defaults and validation, the `Resource` attributes are shorter.
///
/// ```
/// use serde_json::Value;
/// use trimtab::{prelude::*, resource::Hooks};
///
/// #[derive(Resource, Clone)]
/// #[resource(group = "example.com", version = "v1", hooks = Frozen)]
/// struct Receipt {
///     metadata: ObjectMeta,
///     total: u32,
/// }
///
/// struct Frozen;
///
/// impl Hooks for Frozen {
///     fn name(&self) -> &str {
///         "frozen"
///     }
///
///     fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
///         if old.is_some_and(|old| old["total"] != object["total"]) {
///             violations.forbidden("total", "a receipt cannot change");
///         }
///     }
/// }
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<()> {
/// # let cluster = trimtab::testing::TestCluster::start(App::new("receipts").resource::<Receipt>()).await?;
///
/// let receipts = Receipt::client(&cluster);
/// let receipt = receipts.create(&Receipt { metadata: ObjectMeta::named("a"), total: 1 }).await?;
/// assert!(receipts.update(&receipt, |receipt| receipt.total = 2).await.is_err());
/// # Ok(())
/// # }
/// ```
#[expect(unused_variables, reason = "the names document the arguments")]
pub trait Hooks: Send + Sync + 'static {
    /// A name that a store records, so that a process without these hooks does not write the kind.
    fn name(&self) -> &str;

    /// Whether a new object keeps the status that it was sent with.
    fn keeps_status_on_create(&self) -> bool {
        false
    }

    /// Whether objects have a `metadata.generation`. Some of Kubernetes' own kinds do not.
    fn counts_generations(&self) -> bool {
        true
    }

    /// Fills in defaults. It also runs when a delete marks the object.
    fn prepare(&self, object: &mut Value, old: Option<&Value>) {}

    /// Reports what is wrong.
    fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {}

    /// The seconds that a deleted object may linger, given those that the request asked for.
    fn grace_period(&self, object: &Value, requested: Option<i64>) -> i64 {
        0
    }

    /// Whether something other than `metadata.finalizers` keeps a deleted object.
    fn holds_deletion(&self, object: &Value) -> bool {
        false
    }

    /// The subresources, other than status and scale, that [`Hooks::subresource`] handles.
    fn subresources(&self) -> &[&'static str] {
        &[]
    }

    /// Changes an object as a request to one of its subresources asks.
    ///
    /// Neither `prepare` nor `validate` runs afterwards, and the generation stays unless this raises it.
    fn subresource(&self, name: &str, request: &Value, object: &mut Value) -> Result<(), ApiError> {
        Ok(())
    }

    /// Adds to the transaction of a valid write, and may fill in what it allocates. `object` is `None` on removal.
    fn commit(
        &self,
        object: Option<&mut Value>,
        old: Option<&Value>,
        transaction: &mut dyn Transaction,
    ) -> Result<(), ApiError> {
        Ok(())
    }

    /// What the object's later writes will add, such as a status or a companion. It counts towards the size limit
    /// now, so that an object is refused at once and not halfway through its life.
    fn room(&self, object: &Value) -> Room {
        Room::default()
    }

    /// For a companion's kind: replaces a reference from [`Transaction::snapshot`] with what a reader is to see.
    ///
    /// `excerpts` are by their objects' keys. It runs for each read, and must give the same result each time.
    fn expand(&self, companion: &mut Value, reference: &str, excerpts: &BTreeMap<&str, &Value>) {}

    /// For a companion's kind, when `import` finds one too large to store: replaces its bulk with `reference`, and
    /// gives that bulk as small excerpts from which [`Hooks::expand`] restores it.
    fn contract(&self, companion: &mut Value, reference: &str) -> BTreeMap<String, Value> {
        BTreeMap::new()
    }
}

/// What [`Hooks::room`] asks for.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Room {
    /// Bytes of JSON.
    pub bytes: usize,
    /// Claims, guards and companions in one transaction.
    pub keys: usize,
}

/// What is written together with an object: all of it, or none.
pub trait Transaction: Sealed {
    /// The subresource that is being written.
    fn subresource(&self) -> Option<&str>;

    /// Takes an exclusive claim, such as `ports/node-1/TCP/80`, for this object. It is false if another holds it.
    ///
    /// Each claim read here is compared at commit, and the write starts over if it changed.
    fn claim(&mut self, claim: &str) -> bool;

    /// Gives up a claim, if this object holds it.
    fn release(&mut self, claim: &str);

    /// The claims that start with `prefix` and that other objects hold. They are not compared at commit; to
    /// exclude a race, write [`Transaction::guard`] with the same prefix.
    fn claims(&self, prefix: &str) -> Vec<String>;

    /// Makes the transactions that name this guard go one at a time, each seeing what the last one wrote.
    fn guard(&mut self, name: &str);

    /// A stored object. It is not compared at commit.
    fn get(&self, kind: &Kind, key: &Key) -> Option<std::sync::Arc<Value>>;

    /// The stored objects of a kind in a namespace, in name order. They are not compared at commit.
    fn list(&self, kind: &Kind, namespace: &str) -> Vec<std::sync::Arc<Value>>;

    /// A reference to excerpts of the objects of `kind` in a companion's namespace, and of those in `also`, as they
    /// are now; or `None` if there are none. It stands in for a copy that would make each companion grow with them.
    ///
    /// Put it into that companion, which must have its namespace and uid, as a string anywhere. The store keeps the
    /// excerpts once for all companions, and readers get them through [`Hooks::expand`]. Every call for one kind must
    /// have the same `also` and `excerpt`.
    fn snapshot(
        &mut self,
        companion: &Value,
        kind: &Kind,
        also: &[Key],
        excerpt: fn(&Value) -> Option<Value>,
    ) -> Option<String>;

    /// A companion, which is an object of a read-only kind, as it is stored.
    fn companion(&self, kind: &Kind, key: &Key) -> Option<Value>;

    /// Stores a companion in `folder`, such as `nodes/node-1/boundpods`, or with `None` removes it.
    fn set_companion(&mut self, kind: &Kind, folder: &str, key: &Key, object: Option<Value>);
}
