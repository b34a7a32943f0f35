//! Serde and the schema of a resource, through private twins of its struct that also have
//! `apiVersion` and `kind`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Field};

use super::model::Resource;
use crate::data::{Constraints, crate_attributes, rules_attribute};
use crate::input::runtime;

pub(super) fn impls(resource: &Resource) -> TokenStream {
    let (writing, reading, functions) = (writing(resource), reading(resource), &resource.functions);
    quote!(#functions #writing #reading)
}

fn only<'a>(attributes: &'a [Attribute], names: &'a [&str]) -> impl Iterator<Item = &'a Attribute> {
    attributes
        .iter()
        .filter(|attribute| names.iter().any(|name| attribute.path().is_ident(name)))
}

fn twin_fields(resource: &Resource, kept: &[&str]) -> TokenStream {
    let fields = resource.fields.iter().flatten().map(
        |Field {
             attrs, ident, ty, ..
         }| {
            let attributes = only(attrs, kept);
            quote!(#(#attributes)* #ident: #ty)
        },
    );
    quote!(#(#fields),*)
}

fn writing(resource: &Resource) -> TokenStream {
    let (name, runtime) = (&resource.input.ident, runtime());
    let (remote, api_version, kind) = (name.to_string(), resource.api_version(), resource.kind());
    let fields = twin_fields(resource, &["serde"]);
    let serialize = match resource.as_read() {
        Some(field) => {
            quote!(#runtime::write_as_read(self, &self.#field, serializer, __encode, __decode))
        }
        None => quote!(__Written::serialize(self, serializer)),
    };
    quote! {
        fn __api_version(_: &#name) -> &'static str { #api_version }
        fn __kind(_: &#name) -> &'static str { #kind }

        #[derive(#runtime::serde::Serialize)]
        #[serde(crate = "::trimtab::__private::serde", remote = #remote, rename = #kind, rename_all = "camelCase")]
        struct __Written {
            #[serde(rename = "apiVersion", getter = "__api_version")]
            __api_version: &'static str,
            #[serde(rename = "kind", getter = "__kind")]
            __kind: &'static str,
            #fields
        }

        #[automatically_derived]
        impl #runtime::serde::Serialize for #name {
            fn serialize<S: #runtime::serde::Serializer>(&self, serializer: S) -> ::core::result::Result<S::Ok, S::Error> {
                #serialize
            }
        }
    }
}

/// What the runtime is to do to the finished schema.
fn notes(resource: &Resource) -> TokenStream {
    let options = &resource.options;
    let constraints = Constraints::of_keywords(options.keywords.clone()).attribute();
    let style = (options.controller_gen.is_present() || options.external.is_present())
        .then(|| quote!(#[schemars(extend("x-trimtab-controller-gen" = true))]));
    quote!(#constraints #style)
}

fn reading(resource: &Resource) -> TokenStream {
    let (name, runtime, crates) = (&resource.input.ident, runtime(), crate_attributes());
    let (api_version, kind) = (resource.api_version(), resource.kind());
    let (id, expecting) = (format!("{api_version}/{kind}"), format!("a {kind}"));
    let attributes = only(&resource.input.attrs, &["doc", "schemars"]);
    let (rules, markers) = (rules_attribute(&resource.options.rule), &resource.markers);
    let fields = twin_fields(resource, &["doc", "serde", "schemars"]);
    let names: Vec<_> = resource
        .fields
        .iter()
        .flatten()
        .map(|field| &field.ident)
        .collect();
    let made = quote!({ #(#names: read.#names),* });
    let (helpers, deserialize) = match resource.as_read() {
        Some(field) => (
            quote! {
                fn __encode(object: &#name) -> #runtime::serde_json::Result<#runtime::serde_json::Value> {
                    __Written::serialize(object, #runtime::serde_json::value::Serializer)
                }
                fn __decode(json: &#runtime::serde_json::Value) -> ::core::result::Result<#name, ::trimtab::resource::Violation> {
                    #runtime::decode::<__Read>(json).map(|read| #name #made)
                }
            },
            quote!(#runtime::read_as_read(from, |object: &mut Self| &mut object.#field, __encode, __decode)),
        ),
        None => (
            TokenStream::new(),
            quote!(<__Read as #runtime::serde::Deserialize>::deserialize(from).map(|read| Self #made)),
        ),
    };
    let notes = notes(resource);
    quote! {
        #helpers

        fn __is_api_version<'de, D: #runtime::serde::Deserializer<'de>>(from: D) -> ::core::result::Result<(), D::Error> {
            #runtime::expect_text(from, #api_version)
        }
        fn __is_kind<'de, D: #runtime::serde::Deserializer<'de>>(from: D) -> ::core::result::Result<(), D::Error> {
            #runtime::expect_text(from, #kind)
        }

        #[derive(#runtime::serde::Deserialize, #runtime::schemars::JsonSchema)]
        #crates #(#attributes)* #rules #markers #notes
        #[serde(rename = #kind, rename_all = "camelCase", expecting = #expecting)]
        struct __Read {
            #[serde(default, rename = "apiVersion", deserialize_with = "__is_api_version")]
            #[schemars(with = "::std::string::String")]
            __api_version: (),
            #[serde(default, rename = "kind", deserialize_with = "__is_kind")]
            #[schemars(with = "::std::string::String")]
            __kind: (),
            #fields
        }

        #[automatically_derived]
        impl<'de> #runtime::serde::Deserialize<'de> for #name {
            fn deserialize<D: #runtime::serde::Deserializer<'de>>(from: D) -> ::core::result::Result<Self, D::Error> {
                #deserialize
            }
        }

        #[automatically_derived]
        impl #runtime::schemars::JsonSchema for #name {
            fn schema_name() -> ::std::borrow::Cow<'static, str> {
                #kind.into()
            }

            fn schema_id() -> ::std::borrow::Cow<'static, str> {
                #id.into()
            }

            fn json_schema(generator: &mut #runtime::schemars::SchemaGenerator) -> #runtime::schemars::Schema {
                <__Read as #runtime::schemars::JsonSchema>::json_schema(generator)
            }
        }
    }
}
