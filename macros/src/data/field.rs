//! Turns a field's type and `#[field(..)]` into attributes of serde and schemars.

use darling::util::Override;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Attribute, Field, Ident};

use super::attributes::{FieldOptions, Rule, Serde, rules_attribute};
use super::constraints::Constraints;
use crate::input::{Errors, Options, inside_option, type_name};

const LISTS: [&str; 4] = ["Vec", "VecDeque", "BTreeSet", "HashSet"];
const MAPS: [&str; 2] = ["BTreeMap", "HashMap"];

/// Rewrites the fields of one type.
pub(crate) struct Conventions {
    owner: Ident,
    /// Any field that has its type's default is left out.
    sparse: bool,
    functions: Vec<TokenStream>,
    flattened: Vec<String>,
}

impl Conventions {
    pub(crate) fn new(owner: &Ident, sparse: bool) -> Self {
        Self {
            owner: owner.unraw(),
            sparse,
            functions: Vec::new(),
            flattened: Vec::new(),
        }
    }

    /// Rewrites fields, and gives the default that each declares. Metadata may be absent, and so
    /// may a status beside it.
    pub(crate) fn apply_all<'a>(
        &mut self,
        fields: impl IntoIterator<Item = &'a mut Field>,
        errors: &mut Errors,
    ) -> Vec<Option<TokenStream>> {
        let is =
            |field: &Field, name: &str| field.ident.as_ref().is_some_and(|ident| ident == name);
        let mut fields: Vec<_> = fields.into_iter().collect();
        let defaults = fields
            .iter_mut()
            .map(|field| self.apply(field, errors))
            .collect();
        let is_metadata = |field: &Field| {
            is(field, "metadata") && type_name(&field.ty).is_some_and(|ty| ty == "ObjectMeta")
        };
        if fields.iter().any(|field| is_metadata(field)) {
            for field in fields
                .into_iter()
                .filter(|field| is(field, "metadata") || is(field, "status"))
            {
                if !Serde::of(&field.attrs).has("default") {
                    field.attrs.push(syn::parse_quote!(#[serde(default)]));
                }
            }
        }
        defaults
    }

    fn apply(&mut self, field: &mut Field, errors: &mut Errors) -> Option<TokenStream> {
        let options = errors.read::<FieldOptions>("field", &field.attrs);
        field
            .attrs
            .retain(|attribute| !attribute.path().is_ident("field"));
        let serde = Serde::of(&field.attrs);
        check(field, &options, &serde, errors);

        let mut added = constraints(&options);
        added.extend(later_constraints(field, &options).attribute());
        if options.message_required.is_present() {
            added.extend(quote!(#[serde(serialize_with = "::trimtab::__private::with_messages")]));
            // To write the default, schemars would name `serde`, which the author need not depend on.
            added.extend(quote!(#[schemars(skip_serializing)]));
        }
        let mut default = serde.default_function().map(|function| quote!(#function()));
        match &options.default {
            _ if serde.has("default") => {}
            Some(Override::Explicit(value)) => {
                let function = self.add_function(field, value);
                let path = function.to_string();
                added.extend(quote!(#[serde(default = #path)]));
                default = Some(quote!(#function()));
            }
            Some(Override::Inherit) => added.extend(quote!(#[serde(default)])),
            None => {}
        }
        if let Some(name) = field.ident.as_ref().map(|name| name.unraw().to_string()) {
            if serde.has("flatten") {
                self.flattened.push(name);
            } else if !serde.has("skip") {
                // Lets the runtime find the JSON name of a Rust path.
                added.extend(
                    serde
                        .has("rename")
                        .then(|| quote!(#[schemars(extend("x-trimtab-field" = #name))])),
                );
                if default.is_none() && !options.required.is_present() {
                    added.extend(optional_by_type(
                        field,
                        &serde,
                        options.default.is_some(),
                        self.sparse,
                    ));
                }
            }
        }
        field
            .attrs
            .extend(Attribute::parse_outer.parse2(added).unwrap_or_default());
        default
    }

    /// The attributes for the type itself, and the functions that its fields' attributes name.
    pub(crate) fn finish(self) -> (TokenStream, TokenStream) {
        let Self {
            functions,
            flattened,
            ..
        } = self;
        let marker = quote!(#[schemars(extend("x-trimtab-flattened" = [#(#flattened),*]))]);
        (
            if flattened.is_empty() {
                TokenStream::new()
            } else {
                marker
            },
            quote!(#(#functions)*),
        )
    }

    fn add_function(&mut self, field: &Field, value: impl ToTokens) -> Ident {
        let (name, ty) = (
            format_ident!("__default_{}_of_{}", self.functions.len(), self.owner),
            &field.ty,
        );
        self.functions
            .push(quote!(#[allow(non_snake_case)] fn #name() -> #ty { #value }));
        name
    }
}

/// What has an empty value may be absent, and is then not written.
fn optional_by_type(field: &Field, serde: &Serde, has_default: bool, sparse: bool) -> TokenStream {
    let ty = field.ty.to_token_stream();
    let is_empty = match type_name(&field.ty).map(Ident::to_string).as_deref() {
        Some("Option") => Some("::core::option::Option::is_none".to_owned()),
        Some(name) if LISTS.contains(&name) || MAPS.contains(&name) || name == "Conditions" => {
            Some(format!("<{ty}>::is_empty"))
        }
        _ if sparse => Some("::trimtab::__private::is_default".to_owned()),
        Some("bool") => None,
        _ => return TokenStream::new(),
    };
    let default = (!has_default && !serde.has("default")).then(|| quote!(#[serde(default)]));
    let is_empty = is_empty
        .filter(|_| !serde.has("skip_serializing_if") && !serde.has("skip_serializing"))
        .into_iter();
    quote!(#default #(#[serde(skip_serializing_if = #is_empty)])*)
}

fn constraints(options: &FieldOptions) -> TokenStream {
    let mut added = bounds(quote!(range), &options.min, &options.max);
    added.extend(bounds(
        quote!(length),
        &options.min_length,
        &options.max_length,
    ));
    added.extend(
        options
            .pattern
            .iter()
            .map(|pattern| quote!(#[schemars(regex(pattern = #pattern))])),
    );
    let immutable = options.immutable.is_present().then(Rule::immutable);
    added.extend(rules_attribute(
        &options
            .rule
            .iter()
            .cloned()
            .chain(immutable)
            .collect::<Vec<_>>(),
    ));
    if let Some(keys) = &options.keys {
        let keys = keys.0.iter().map(|key| key.unraw().to_string());
        added.extend(quote!(#[schemars(extend("x-trimtab-merge" = [#(#keys),*]))]));
    } else if options.set.is_present() {
        added.extend(quote!(#[schemars(extend("x-trimtab-merge" = "set"))]));
    } else if options.atomic.is_present() {
        added.extend(quote!(#[schemars(extend("x-trimtab-merge" = "atomic"))]));
    }
    added
}

fn later_constraints(field: &Field, options: &FieldOptions) -> Constraints {
    let ty = inside_option(&field.ty).unwrap_or(&field.ty);
    let is_map = type_name(ty).is_some_and(|name| MAPS.iter().any(|map| name == map));
    Constraints {
        min_length: options.min_length.clone().filter(|_| is_map),
        max_length: options.max_length.clone().filter(|_| is_map),
        format: options.format.clone(),
        nullable: options.nullable,
        items: options.items.clone().map(Box::new),
        schema: options.schema.clone(),
        ..Constraints::of_keywords(options.keywords.clone())
    }
}

fn bounds(
    name: TokenStream,
    min: &Option<impl ToTokens>,
    max: &Option<impl ToTokens>,
) -> TokenStream {
    if min.is_none() && max.is_none() {
        return TokenStream::new();
    }
    let (min, max) = (min.iter(), max.iter());
    quote!(#[schemars(#name(#(min = #min,)* #(max = #max)*))])
}

fn check(field: &Field, options: &Options<FieldOptions>, serde: &Serde, errors: &mut Errors) {
    if let Some(default) = options.written("default").filter(|_| serde.has("default")) {
        errors.at(
            default,
            "`#[serde(default)]` gives this field a default too: keep one",
        );
    }
    if let Some(option) = options.written("message_required")
        && type_name(inside_option(&field.ty).unwrap_or(&field.ty))
            .is_none_or(|name| name != "Conditions")
    {
        errors.at(
            option,
            "this is for a field of the type `Conditions`: remove it",
        );
    }
    if let Some(required) = options.written("required") {
        if options.default.is_some() || serde.has("default") {
            errors.at(
                required,
                "a field with a default is not required: keep one of the two",
            );
        } else if type_name(&field.ty).is_some_and(|name| name == "Option") {
            errors.at(
                required,
                "an `Option` is never required: use the type inside it",
            );
        }
    }
    for later in ["keys", "set", "atomic"]
        .iter()
        .filter_map(|name| options.written(name))
        .skip(1)
    {
        errors.at(
            later,
            "a field merges in one way: keep one of `keys(..)`, `set` and `atomic`",
        );
    }
    if let Some(keys) = options
        .written("keys")
        .filter(|_| options.keys.as_ref().is_some_and(|keys| keys.0.is_empty()))
    {
        errors.at(
            keys,
            "name the fields that tell the items apart, such as `keys(name)`",
        );
    }
}
