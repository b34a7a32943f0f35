//! Each form that serde has, and the schema that it gets.
