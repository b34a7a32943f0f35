//! Reads YAML and JSON as kubectl does.
//!
//! ```
//! let manifests = trimtab::manifest::parse("web.yaml", b"kind: Website\nspec:\n  mode: 0644\n")?;
//! assert_eq!(manifests[0].value()["spec"]["mode"], 420);
//! assert_eq!(manifests[0].line_of("spec.mode"), 3);
//! # Ok::<(), trimtab::manifest::ManifestError>(())
//! ```

#[doc(inline)]
pub use trimtab_manifest::{Manifest, ManifestError, admit, parse, read};
