//! Writes the types as Rust.

use std::collections::{BTreeMap, BTreeSet};

use super::options::Attribute;
use super::root::Root;
use super::shapes::{Declared, Field, Shape, Shapes, Struct, Type};
use super::{comments, literals, names, naming};

const WIDTH: usize = 100;
/// From this many nested types on, clippy finds a field too complex.
const COMPLEX: usize = 6;

/// The text of one module.
struct Module<'a> {
    name: Option<&'a str>,
    roots: &'a [Root],
    shapes: &'a Shapes,
    types: &'a [String],
    constants: &'a [String],
    /// Names by the module that they come from.
    imports: BTreeMap<String, BTreeSet<String>>,
    lines: Vec<String>,
    written: BTreeSet<usize>,
}

pub(super) fn all(roots: &[Root], shapes: &Shapes) -> String {
    let (types, mut taken) = (naming::of_types(roots, shapes), BTreeSet::new());
    let constant = |(path, _): &(String, _)| {
        let name = names::snake_case(path.rsplit(':').next().unwrap_or_default()).to_uppercase();
        names::first_free([name], &mut taken)
    };
    let constants: Vec<_> = shapes.schemas.iter().map(constant).collect();
    let mut lines = Vec::new();
    for name in roots
        .iter()
        .map(|root| root.module.as_deref())
        .collect::<BTreeSet<_>>()
    {
        let mut module = Module {
            name,
            roots,
            shapes,
            types: &types,
            constants: &constants,
            imports: BTreeMap::new(),
            lines: Vec::new(),
            written: BTreeSet::new(),
        };
        roots
            .iter()
            .filter(|root| root.module.as_deref() == name)
            .for_each(|root| module.root(root));
        let body = module.finish();
        lines.push(String::new());
        match name {
            None => lines.extend(body),
            Some(name) => {
                lines.extend([
                    format!("/// The version `{name}`."),
                    format!("pub mod {name} {{"),
                ]);
                lines.extend(indented(body).chain(["}".to_owned()]));
            }
        }
    }
    for (name, (path, schema)) in constants.iter().zip(&shapes.schemas) {
        let short = path.rsplit(':').next().unwrap_or_default();
        lines.push(format!(
            "\n/// What the CRD allows in a `{short}`.\nconst {name}: &str = {};",
            literals::wrapped_json(schema)
        ));
    }
    lines.join("\n") + "\n"
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| {
        if line.is_empty() {
            line
        } else {
            format!("    {line}")
        }
    })
}

/// Attributes of this name, each with as many options as fit on a line.
fn attributes(
    name: &str,
    options: impl IntoIterator<Item = String>,
) -> impl Iterator<Item = String> {
    let mut lines: Vec<String> = Vec::new();
    for option in options {
        match lines
            .last_mut()
            .filter(|line| line.len() + option.len() + name.len() + 8 < WIDTH)
        {
            Some(line) => line.extend([", ", &option]),
            None => lines.push(option),
        }
    }
    lines
        .into_iter()
        .map(move |line| format!("#[{name}({line})]"))
}

impl Module<'_> {
    fn finish(self) -> Vec<String> {
        let mut lines = Vec::new();
        for (module, names) in self.imports {
            let list = Vec::from_iter(names).join(", ");
            lines.push(if list.contains(',') {
                format!("use {module}::{{{list}}};")
            } else {
                format!("use {module}::{list};")
            });
            lines.extend(module.starts_with("std").then(String::new));
        }
        lines.extend(self.lines);
        lines
    }

    /// The types of `trimtab_api` are not imported, which leaves their names free.
    fn import(&mut self, path: &str) -> String {
        let Some((module, name)) = path
            .rsplit_once("::")
            .filter(|(module, _)| *module != "trimtab_api")
        else {
            return path.to_owned();
        };
        self.imports
            .entry(module.to_owned())
            .or_default()
            .insert(name.to_owned());
        name.to_owned()
    }

    /// The path to something in another module.
    fn reach(&self, home: Option<&str>, name: &str) -> String {
        match home {
            _ if home == self.name => name.to_owned(),
            None => format!("super::{name}"),
            Some(home) => format!("super::{home}::{name}"),
        }
    }

    fn type_name(&mut self, ty: &Type) -> String {
        match ty {
            Type::Path(path) => self.import(path),
            Type::Declared(index) => self.reach(
                naming::module(&self.shapes.declared[*index]),
                &self.types[*index],
            ),
            Type::List(item) => format!("Vec<{}>", self.type_name(item)),
            Type::Map(value) => format!(
                "{}<String, {}>",
                self.import("std::collections::BTreeMap"),
                self.type_name(value)
            ),
            Type::Option(inner) => format!("Option<{}>", self.type_name(inner)),
        }
    }

    fn option(&self, attribute: &Attribute, type_name: &str) -> String {
        match attribute {
            Attribute::Text(text) => text.clone(),
            Attribute::Variant(variant) => format!("default = {type_name}::{variant}"),
            Attribute::Schema(index) => {
                format!("schema = {}", self.reach(None, &self.constants[*index]))
            }
            Attribute::Items(inner) => format!(
                "items({})",
                Vec::from_iter(inner.iter().map(|it| self.option(it, type_name))).join(", ")
            ),
        }
    }

    fn root(&mut self, root: &Root) {
        self.lines.push(String::new());
        self.lines.extend(comments::lines(&root.description));
        let derive = self.import("trimtab::Resource");
        self.lines.push(format!(
            "#[derive({derive}, Clone, Debug, Default, PartialEq)]"
        ));
        self.lines.extend(
            root.options
                .iter()
                .flat_map(|group| attributes("resource", group.clone())),
        );
        let is_acronym = !root.name.contains(|c: char| c.is_ascii_lowercase());
        // Clippy takes the `type` of two columns, or the `reason` of two rules, for a repetition.
        let is_repeated = |start: &str| {
            root.options
                .iter()
                .flatten()
                .filter(|it| it.starts_with(start))
                .count()
                > 1
        };
        let allowed = [
            // A program seldom uses every kind and version.
            Some("dead_code"),
            is_acronym.then_some("clippy::upper_case_acronyms"),
            (is_repeated("column(") || is_repeated("rule("))
                .then_some("clippy::duplicated_attributes"),
        ];
        self.lines.extend(attributes(
            "allow",
            allowed.into_iter().flatten().map(str::to_owned),
        ));
        let as_read = format!("pub as_read: {},", self.import("trimtab::resource::AsRead"));
        let mut shape = root.shape.clone();
        let aliases: Vec<_> = shape
            .fields
            .iter_mut()
            .filter_map(|field| self.alias(root, field))
            .collect();
        self.structure(&root.name, &shape, &root.field_descriptions, Some(as_read));
        self.lines
            .extend(aliases.into_iter().flat_map(|alias| [String::new(), alias]));
        root.shape
            .fields
            .iter()
            .for_each(|field| self.declare(&field.ty));
    }

    /// A spec or status that another kind shares still goes by this kind's name.
    fn alias(&mut self, root: &Root, field: &mut Field) -> Option<String> {
        let name = root.name.clone() + &names::pascal_case(&field.json_name);
        let mut types = self.shapes.declared.iter().zip(self.types);
        let is_taken = types
            .any(|(declared, other)| naming::module(declared) == self.name && *other == name)
            || self.roots.iter().any(|other| other.name == name);
        let is_struct = matches!(self.shapes.shape_of(&field.ty), Some(Shape::Struct(_)));
        (is_struct && !is_taken && matches!(field.json_name.as_str(), "spec" | "status")).then(
            || {
                let shared = std::mem::replace(&mut field.ty, Type::Path(name.clone()));
                format!("pub type {name} = {};", self.type_name(&shared))
            },
        )
    }

    /// A struct, and then the types that it is the first to use.
    fn structure(
        &mut self,
        name: &str,
        shape: &Struct,
        descriptions: &[String],
        last: Option<String>,
    ) {
        let fields = shape.fields.iter().zip(descriptions);
        let mut body: Vec<_> = fields
            .flat_map(|(field, description)| self.field(field, description))
            .collect();
        if let Some(rest) = &shape.rest {
            body.extend([
                "#[serde(flatten)]".to_owned(),
                format!("pub {rest}: {},", self.import("trimtab::resource::Rest")),
            ]);
        }
        body.extend(last);
        self.block(&format!("pub struct {name}"), body);
        shape
            .fields
            .iter()
            .for_each(|field| self.declare(&field.ty));
    }

    fn block(&mut self, head: &str, body: Vec<String>) {
        if body.is_empty() {
            return self.lines.push(format!("{head} {{}}"));
        }
        self.lines.push(format!("{head} {{"));
        self.lines.extend(indented(body).chain(["}".to_owned()]));
    }

    fn field(&mut self, field: &Field, description: &str) -> Vec<String> {
        let (mut lines, ty) = (comments::lines(description), self.type_name(&field.ty));
        if names::serde_name(&field.name) != field.json_name {
            lines.push(format!(
                "#[serde(rename = {})]",
                literals::string(&field.json_name)
            ));
        }
        lines.extend(attributes(
            "field",
            field
                .attributes
                .iter()
                .map(|attribute| self.option(attribute, &ty)),
        ));
        lines.extend(
            (ty.matches(['<', ',']).count() >= COMPLEX)
                .then(|| "#[allow(clippy::type_complexity)]".to_owned()),
        );
        lines.push(format!("pub {}: {ty},", field.name));
        lines
    }

    fn declare(&mut self, ty: &Type) {
        let index = match ty {
            Type::Path(_) => return,
            Type::Declared(index) => *index,
            Type::List(inner) | Type::Map(inner) | Type::Option(inner) => {
                return self.declare(inner);
            }
        };
        let (declared, name): (&Declared, _) = (&self.shapes.declared[index], &self.types[index]);
        if naming::module(declared) != self.name || !self.written.insert(index) {
            return;
        }
        self.import("trimtab::data");
        self.lines.push(String::new());
        self.lines.extend(comments::lines(&declared.description));
        match &declared.shape {
            Shape::Struct(shape) => {
                match &shape.rules[..] {
                    [] => self.lines.push("#[data]".to_owned()),
                    [rule] => self.lines.push(format!("#[data({rule})]")),
                    rules => {
                        let rules = indented(rules.iter().map(|rule| format!("{rule},")).collect());
                        self.lines.extend(
                            ["#[data(".to_owned()]
                                .into_iter()
                                .chain(rules)
                                .chain([")]".to_owned()]),
                        );
                    }
                }
                self.structure(name, shape, &declared.field_descriptions, None);
            }
            Shape::Enum(variants) => {
                let lines = |(word, variant): &(String, String)| {
                    let rename = (word != variant)
                        .then(|| format!("#[serde(rename = {})]", literals::string(word)));
                    rename.into_iter().chain([format!("{variant},")])
                };
                self.lines.push("#[data(open)]".to_owned());
                self.block(
                    &format!("pub enum {name}"),
                    variants.iter().flat_map(lines).collect(),
                );
            }
        }
    }
}
