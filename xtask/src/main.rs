//! The development tasks of trimtab.

fn main() {}
