//! The built-in kinds of trimtab.
