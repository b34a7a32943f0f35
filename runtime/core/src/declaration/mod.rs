//! Builds the `Kind` that `derive(Resource)` declares.

#![expect(
    missing_debug_implementations,
    reason = "only expansions name these types"
)]

mod path;

use std::cell::OnceCell;
use std::marker::PhantomData;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use self::path::{column_type, find};
use crate::convert::version::{Version, add_version};
use crate::resource::kind::defined::relabel;
use crate::resource::kind::{Column, KindSpec, ScaleSpec, VersionSpec};
use crate::resource::typed::{Defaults, Validation, decode};
use crate::resource::word::refusing_unknown;
use crate::resource::{Hooks, Kind, Resource, Violations, schema};

/// Where a value is.
pub enum Path {
    /// The names of Rust fields.
    Rust(&'static [&'static str]),
    /// A JSONPath without its leading dot.
    Json(&'static str),
}

/// What a column shows.
pub enum Cell {
    At(Path),
    /// The status of the condition of this type.
    Condition(&'static str),
    Computed(fn(&Value) -> Value),
}

/// A kind under construction. What only the schema can show to be wrong becomes the error of the kind's schema.
pub struct Declaration<K> {
    spec: KindSpec,
    schema: OnceCell<Value>,
    problems: Vec<String>,
    kind: PhantomData<K>,
}

impl<K: Resource + JsonSchema> Declaration<K> {
    pub fn new(spec: KindSpec) -> Self {
        Self {
            spec,
            schema: OnceCell::new(),
            problems: Vec::new(),
            kind: PhantomData,
        }
    }

    pub fn also<V: Version<Hub = K>>(mut self) -> Self {
        add_version::<V>(&mut self.spec);
        self
    }

    pub fn unconverted<V: Resource + JsonSchema>(mut self) -> Self {
        let (other, spec) = (V::kind(), &mut self.spec);
        let api_version = other.api_version().to_owned();
        if (other.group(), other.name()) != (&spec.group, &spec.name) {
            self.problems.push(format!("{} {api_version} in `unconverted(..)` is another kind: give it this group and kind", other.name()));
        }
        spec.versions.push(VersionSpec {
            api_version: api_version.clone(),
            kind_names: vec![spec.name.clone()],
            flat: false,
            lenient: false,
            schema: Arc::new(schema::of_object::<V>),
            to_hub: relabel(format!("{}/{}", spec.group, spec.version)),
            from_hub: relabel(api_version.clone()),
        });
        spec.unserved
            .extend(other.spec().crd.is_unserved.then(|| api_version.clone()));
        spec.crd
            .annotated
            .push((api_version, schema::annotated::<V>));
        spec.crd.unconverted.push(other);
        self
    }

    pub fn column(
        mut self,
        name: &str,
        cell: Cell,
        data_type: Option<&str>,
        wide: bool,
        description: &'static str,
        format: &'static str,
    ) -> Self {
        let (json_path, compute, found_type) = match cell {
            Cell::At(path) => {
                let (path, found_type) = self.resolve(&path);
                (Some(format!(".{path}")), None, found_type)
            }
            Cell::Condition(name) => (
                Some(format!(r#".status.conditions[?(@.type=="{name}")].status"#)),
                None,
                None,
            ),
            Cell::Computed(compute) => (None, Some(compute), None),
        };
        let data_type = data_type
            .or(found_type.filter(|name| *name != "other"))
            .unwrap_or("string")
            .to_owned();
        self.spec.columns.push(Column {
            name: name.to_owned(),
            data_type,
            wide,
            json_path,
            compute,
            description,
            format,
        });
        self
    }

    pub fn selectable(mut self, path: Path) -> Self {
        let path = self.resolve_as(
            &path,
            "a selectable field",
            &["string", "integer", "boolean", "date"],
        );
        self.spec.selectable.push(path);
        self
    }

    pub fn scale(mut self, spec: Path, status: Path, selector: Option<Path>) -> Self {
        self.spec.scale = Some(ScaleSpec {
            spec_replicas: self.resolve_as(&spec, "a count of replicas", &["integer"]),
            status_replicas: self.resolve_as(&status, "a count of replicas", &["integer"]),
            selector: selector.map(|path| self.resolve(&path).0),
        });
        self
    }

    pub fn defaults(self, fill: fn(&mut K)) -> Self {
        self.hooks(Defaults(fill))
    }

    pub fn validation(self, validate: fn(&K, Option<&K>, &mut Violations)) -> Self {
        self.hooks(Validation(validate))
    }

    pub fn hooks(mut self, hooks: impl Hooks) -> Self {
        self.spec.hooks.push(Arc::new(hooks));
        self
    }

    pub fn finish(mut self) -> Kind {
        self.check_versions();
        let Self {
            mut spec, problems, ..
        } = self;
        let name = spec.name.clone();
        spec.crd
            .annotated
            .push((String::new(), schema::annotated::<K>));
        spec.check = Some(|object| refusing_unknown(|| decode::<K>(object).map(drop)));
        spec.schema = Some(Arc::new(move || {
            let schema = schema::of_object::<K>();
            let schema = schema.and_then(|schema| {
                if problems.is_empty() {
                    Ok(schema)
                } else {
                    Err(problems.join("; "))
                }
            });
            schema.map_err(|problem| format!("{name}: {problem}"))
        }));
        Kind::from_spec(spec)
    }

    fn check_versions(&mut self) {
        let qualified = |version: &str| {
            format!("{}/{version}", self.spec.group)
                .trim_start_matches('/')
                .to_owned()
        };
        let mut taken = vec![qualified(&self.spec.version)];
        for version in &self.spec.versions {
            if taken.contains(&version.api_version) {
                self.problems.push(format!(
                    "two types have the version {}: rename one",
                    version.api_version
                ));
            }
            taken.push(version.api_version.clone());
        }
        if let Some(storage) = self.spec.storage_version.as_deref().map(qualified)
            && !self
                .spec
                .versions
                .iter()
                .any(|version| version.api_version == storage && !version.flat)
        {
            self.problems.push(format!(
                "the storage version {storage} must be in `also(..)`, and not be flat"
            ));
        }
    }

    fn resolve_as(&mut self, path: &Path, role: &str, types: &[&str]) -> String {
        let (path, found_type) = self.resolve(path);
        if found_type.is_some_and(|name| !types.contains(&name)) {
            self.problems.push(format!(
                "{path} is {role}, so its type must be {}",
                types.join(" or ")
            ));
        }
        path
    }

    /// The dotted JSON path, and the type there as a column names it, if the schema has it.
    fn resolve(&mut self, path: &Path) -> (String, Option<&'static str>) {
        // Why there is no schema is reported when it is asked for.
        let root = self
            .schema
            .get_or_init(|| schema::annotated::<K>().unwrap_or_default());
        match path {
            Path::Json(path) => {
                let found = path
                    .split('.')
                    .try_fold(root, |parent, name| parent["properties"].get(name));
                ((*path).to_owned(), found.map(column_type))
            }
            Path::Rust(steps) => match find(root, steps) {
                Ok((path, found)) => (path, Some(found)),
                Err(problem) => {
                    self.problems.push(problem);
                    (steps.join("."), None)
                }
            },
        }
    }
}

/// Computes a cell from the typed object. It is empty for an object that does not decode.
pub fn compute<K: Resource>(object: &Value, cell: fn(&K) -> Value) -> Value {
    K::deserialize(object).map_or(Value::Null, |object| cell(&object))
}

pub fn cell(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// Gives a closure its argument's type, and lets its result borrow from it.
pub fn call<'a, K, T>(object: &'a K, function: impl FnOnce(&'a K) -> T) -> T {
    function(object)
}

/// Gives the closure that follows a path its type.
pub fn getter<K, T: ?Sized>(get: fn(&K) -> Option<&T>) -> fn(&K) -> Option<&T> {
    get
}
