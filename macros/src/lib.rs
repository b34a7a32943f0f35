//! The derives of trimtab. Use them through that crate.
