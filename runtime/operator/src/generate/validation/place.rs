//! From the path in a refusal to the part of a schema, and to the Rust field behind that.

use serde_json::Value;
use trimtab_core::resource::Kind;
use trimtab_core::resource::schema::{RUST_NAME, RUST_TYPE};

use crate::generate::types::names::snake_case;

enum Step {
    Field(String),
    /// `items` or `additionalProperties`.
    Inside(&'static str),
}

impl Step {
    fn follow<'a>(&self, schema: &'a Value) -> &'a Value {
        match self {
            Self::Field(name) => &schema["properties"][name],
            Self::Inside(keyword) => &schema[keyword],
        }
    }
}

pub(super) struct Place {
    /// By their position and name. There are several if they have one schema.
    versions: Vec<(usize, String)>,
    steps: Vec<Step>,
    /// What follows, such as `.default`.
    pub(super) keyword: String,
}

impl Place {
    /// `None` for a path outside the schemas.
    pub(super) fn of(definition: &Value, path: &str) -> Option<Self> {
        let (start, mut rest) = path.split_once(".openAPIV3Schema")?;
        let all = definition["spec"]["versions"].as_array()?;
        let is_meant = |index: &usize| {
            start == "spec.validation" || start == format!("spec.versions[{index}].schema")
        };
        let name = |index: usize| {
            (
                index,
                all[index]["name"].as_str().unwrap_or_default().to_owned(),
            )
        };
        let versions: Vec<_> = (0..all.len()).filter(is_meant).map(name).collect();
        let (mut schema, mut steps) = (
            &all[versions.first()?.0]["schema"]["openAPIV3Schema"],
            Vec::new(),
        );
        loop {
            let mut names = schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|fields| fields.keys());
            let field = names.find_map(|name| {
                Some((
                    Step::Field(name.clone()),
                    rest.strip_prefix(&format!(".properties[{name}]"))?,
                ))
            });
            let inside = ["items", "additionalProperties"]
                .into_iter()
                .find_map(|keyword| {
                    Some((
                        Step::Inside(keyword),
                        rest.strip_prefix('.')?.strip_prefix(keyword)?,
                    ))
                });
            let Some((step, after)) = field.or(inside) else {
                return Some(Self {
                    versions,
                    steps,
                    keyword: rest.to_owned(),
                });
            };
            (schema, rest) = (step.follow(schema), after);
            steps.push(step);
        }
    }

    /// For a field: the JSON pointer to its object in each version, and its name.
    pub(super) fn parents_and_name(&self) -> Option<(Vec<String>, String)> {
        let (Step::Field(name), before) = self.steps.split_last()? else {
            return None;
        };
        let segment = |step: &Step| match step {
            Step::Field(name) => {
                format!("/properties/{}", name.replace('~', "~0").replace('/', "~1"))
            }
            Step::Inside(keyword) => format!("/{keyword}"),
        };
        let below: String = before.iter().map(segment).collect();
        let pointers = self
            .versions
            .iter()
            .map(|(index, _)| format!("/spec/versions/{index}/schema/openAPIV3Schema{below}"));
        Some((pointers.collect(), name.clone()))
    }

    /// Such as "`Route::host_name`, at spec.routes[].hostName of v1".
    pub(super) fn in_rust(&self, kind: &Kind) -> String {
        let version = self.versions.first().map_or("", |(_, name)| name);
        let wanted = if version == kind.version() {
            String::new()
        } else {
            format!("{}/{version}", kind.group())
        };
        let annotated = kind
            .spec()
            .crd
            .annotated
            .iter()
            .find(|(api_version, _)| *api_version == wanted);
        let root = annotated
            .and_then(|(_, make)| make().ok())
            .unwrap_or_default();
        let (mut schema, mut field, mut path) = (&root, kind.name().to_owned(), String::new());
        for step in &self.steps {
            let inner = step.follow(schema);
            if let Step::Field(name) = step {
                let own = inner[RUST_NAME]
                    .as_str()
                    .map_or_else(|| snake_case(name), str::to_owned);
                field = format!("{}::{own}", schema[RUST_TYPE].as_str().unwrap_or(&field));
                path = format!("{path}.{name}");
            } else {
                path.push_str("[]");
            }
            schema = inner;
        }
        match path.strip_prefix('.') {
            Some(path) => format!("`{field}`, at {path} of {version}"),
            None => format!("`{field}`, in {version}"),
        }
    }
}
