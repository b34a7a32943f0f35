//! What the input says of a conversion.

use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Fields, Ident, Type};

use super::attributes::{Lack, MemberOptions, TypeOptions, Within};
use crate::data::Serde;
use crate::field_path::{FieldPath, Step};
use crate::input::{Errors, Options};
use crate::names;

pub(super) struct Conversion<'a> {
    pub(super) input: &'a DeriveInput,
    pub(super) options: Options<TypeOptions>,
    /// The fields of a struct or the variants of an enum.
    pub(super) members: Vec<Member<'a>>,
}

pub(super) struct Member<'a> {
    pub(super) name: &'a Ident,
    /// `None` for a variant without data.
    pub(super) ty: Option<&'a Type>,
    pub(super) options: Options<MemberOptions>,
    /// Its step in the path of a failure; empty if it is flattened.
    pub(super) json_name: String,
    /// Its place in the hub; `None` if it has none, or the attribute was malformed.
    pub(super) target: Option<FieldPath>,
}

impl<'a> Conversion<'a> {
    pub(super) fn read(input: &'a DeriveInput, errors: &mut Errors) -> Self {
        let mut conversion = Self {
            input,
            options: errors.read("convert", &input.attrs),
            members: Vec::new(),
        };
        match &input.data {
            Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => {
                for (name, field) in data
                    .fields
                    .iter()
                    .filter_map(|field| Some((field.ident.as_ref()?, field)))
                {
                    conversion.add(name, Some(&field.ty), &field.attrs, errors);
                }
            }
            Data::Enum(data) => {
                for variant in &data.variants {
                    if variant.fields.len() > 1 || matches!(variant.fields, Fields::Named(_)) {
                        errors.at(
                            &variant.fields,
                            "put these fields in a struct that derives `Convert`",
                        );
                    }
                    let ty = variant.fields.iter().next().map(|field| &field.ty);
                    conversion.add(&variant.ident, ty, &variant.attrs, errors);
                }
            }
            _ => errors.at(
                &input.ident,
                "`Convert` needs an enum or a struct with named fields",
            ),
        }
        conversion
    }

    fn add(
        &mut self,
        name: &'a Ident,
        ty: Option<&'a Type>,
        attributes: &[Attribute],
        errors: &mut Errors,
    ) {
        let options = errors.read::<MemberOptions>("convert", attributes);
        let target = match &options.path {
            _ if options.hub_lacks.is_present() => None,
            Some(target) => Some(target.0.clone()),
            None => options.lacks("path").then(|| FieldPath {
                steps: vec![Step {
                    name: name.clone(),
                    optional: None,
                }],
            }),
        };
        let json_name = self.json_name(name, &Serde::of(attributes));
        self.members.push(Member {
            name,
            ty,
            options,
            json_name,
            target,
        });
    }

    fn json_name(&self, name: &Ident, serde: &Serde) -> String {
        let attributes = &self.input.attrs;
        let has_data = attributes.iter().any(|a| {
            a.path()
                .segments
                .last()
                .is_some_and(|last| last.ident == "data")
        });
        let camel_case = Serde::of(attributes)
            .text("rename_all")
            .map_or(has_data, |case| case.value() == "camelCase");
        match serde.text("rename") {
            _ if serde.has("flatten") => String::new(),
            Some(renamed) => renamed.value(),
            None if camel_case => names::camel_case(&name.unraw().to_string()),
            None => name.unraw().to_string(),
        }
    }

    pub(super) fn is_enum(&self) -> bool {
        matches!(self.input.data, Data::Enum(_))
    }

    pub(super) fn member(&self, name: &str) -> Option<&Member<'a>> {
        self.members.iter().find(|member| member.name == name)
    }

    pub(super) fn mapped(&self) -> impl Iterator<Item = (&Member<'a>, &FieldPath)> {
        self.members
            .iter()
            .filter_map(|member| Some((member, member.target.as_ref()?)))
    }

    pub(super) fn lacks(&self) -> impl Iterator<Item = &Lack> {
        self.options.lacks.iter().flat_map(|list| &list.0)
    }

    pub(super) fn within(&self) -> impl Iterator<Item = &Within> {
        self.options.within.iter().flat_map(|list| &list.0)
    }

    /// Every place in the hub that is mapped or lacking.
    pub(super) fn places(&self) -> impl Iterator<Item = &FieldPath> {
        self.mapped()
            .map(|(_, path)| path)
            .chain(self.lacks().map(|lack| &lack.path))
    }
}
