//! The built-in controllers of trimtab.
