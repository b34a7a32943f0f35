//! `#[data]`, and the conventions for fields that `derive(Resource)` shares with it.

mod attributes;
mod constraints;
mod field;
mod open;

use darling::util::Flag;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DataEnum, DeriveInput, Fields, Path, Token, parse_quote};

pub(crate) use self::attributes::{Rule, Serde, rules_attribute};
pub(crate) use self::constraints::Constraints;
pub(crate) use self::field::Conventions;
use crate::input::{Errors, runtime};

#[derive(Default, darling::FromMeta)]
struct Container {
    default: Flag,
    sparse: Flag,
    open: Flag,
    #[darling(multiple)]
    rule: Vec<Rule>,
}

pub(crate) fn rewrite(arguments: TokenStream, mut item: DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let options = errors.read_lists::<Container>(vec![arguments]);
    if let Some(open) = options
        .written("open")
        .filter(|_| options.open.is_present())
    {
        let expansion = open::rewrite(open, item, rules_attribute(&options.rule), &mut errors);
        return errors.before(expansion);
    }
    let serde = Serde::of(&item.attrs);
    let mut conventions = Conventions::new(&item.ident, options.sparse.is_present());
    let mut derives = vec![quote!(Clone), quote!(Debug), quote!(PartialEq)];
    let mut added = rules_attribute(&options.rule);
    let all_optional = options.default.is_present() || options.sparse.is_present();
    let mut defaults = None;
    match &mut item.data {
        Data::Struct(data) => {
            let values = conventions.apply_all(&mut data.fields, &mut errors);
            defaults = Some((data.fields.clone(), values));
            added.extend(
                (!serde.has("rename_all")).then(|| quote!(#[serde(rename_all = "camelCase")])),
            );
            added
                .extend((all_optional && !serde.has("default")).then(|| quote!(#[serde(default)])));
        }
        Data::Enum(data) => {
            for default in ["default", "sparse"]
                .iter()
                .filter_map(|name| options.written(name))
            {
                errors.at(
                    default,
                    "an enum has no fields to default: mark a variant with `#[default]`",
                );
            }
            let marks_default = |attribute: &Attribute| attribute.path().is_ident("default");
            derives.extend(
                data.variants
                    .iter()
                    .flat_map(|v| &v.attrs)
                    .any(marks_default)
                    .then(|| quote!(Default)),
            );
            added.extend(
                (!serde.has("rename_all_fields"))
                    .then(|| quote!(#[serde(rename_all_fields = "camelCase")])),
            );
            rewrite_variants(data, &serde, &mut conventions, &mut errors);
        }
        Data::Union(_) => {
            errors.at(&item.ident, "a union has no JSON form: use an enum");
            return errors.before(item.into_token_stream());
        }
    }
    let written = written_derives(&item.attrs);
    derives.retain(|derive| !written.contains(&derive.to_string()));
    let default = defaults.filter(|_| !written.iter().any(|name| name == "Default"));
    let default = default.map(|(fields, values)| default_impl(&item, &fields, &values));
    let (runtime, crates) = (runtime(), crate_attributes());
    let (markers, functions) = conventions.finish();
    errors.before(quote! {
        #[derive(#(#derives,)* #runtime::serde::Serialize, #runtime::serde::Deserialize, #runtime::schemars::JsonSchema)]
        #crates #added #markers
        #item
        #default
        #functions
    })
}

/// Points serde and schemars at the runtime's copies, so that an author need not depend on them.
pub(crate) fn crate_attributes() -> TokenStream {
    quote!(#[serde(crate = "::trimtab::__private::serde")] #[schemars(crate = "::trimtab::__private::schemars")])
}

/// As in Kubernetes, a variant that is a value stays in PascalCase, and one that is a key is in camelCase.
fn rewrite_variants(
    data: &mut DataEnum,
    serde: &Serde,
    conventions: &mut Conventions,
    errors: &mut Errors,
) {
    let names_are_keys = !["tag", "untagged", "rename_all"]
        .iter()
        .any(|name| serde.has(name));
    for variant in &mut data.variants {
        conventions.apply_all(&mut variant.fields, errors);
        if names_are_keys && !variant.fields.is_empty() && !Serde::of(&variant.attrs).has("rename")
        {
            let mut name = variant.ident.unraw().to_string();
            name.get_mut(..1).map(str::make_ascii_lowercase);
            variant.attrs.push(parse_quote!(#[serde(rename = #name)]));
        }
    }
}

fn written_derives(attributes: &[Attribute]) -> Vec<String> {
    let lists = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("derive"));
    let paths = lists.filter_map(|list| {
        list.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)
            .ok()
    });
    paths
        .flatten()
        .filter_map(|path| Some(path.segments.last()?.ident.to_string()))
        .collect()
}

/// `Default` with the declared defaults. It holds only if the other fields have one, and is no error otherwise.
fn default_impl(
    item: &DeriveInput,
    fields: &Fields,
    values: &[Option<TokenStream>],
) -> TokenStream {
    let mut generics = item.generics.clone();
    for (field, _) in fields
        .iter()
        .zip(values)
        .filter(|(_, value)| value.is_none())
    {
        let ty = &field.ty;
        // The lifetime defers the bound to where it is used.
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(for<'deferred> #ty: ::core::default::Default));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let values = values.iter().map(|value| {
        value
            .clone()
            .unwrap_or(quote!(::core::default::Default::default()))
    });
    let (name, members) = (&item.ident, fields.members());
    quote! {
        #[automatically_derived]
        impl #parameters ::core::default::Default for #name #arguments #bounds {
            fn default() -> Self {
                Self { #(#members: #values),* }
            }
        }
    }
}
