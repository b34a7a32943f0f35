//! The `trimtab` binary on etcd.

mod api;
mod clients;
mod faults;
mod fleet;
mod history;
mod leadership;
mod transfer;
