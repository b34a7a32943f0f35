//! The conversion of a struct. The hub is built by exhaustive literals, so that a new field cannot
//! be missed.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::attributes::Lack;
use super::member::{member_down, member_up};
use super::model::Conversion;
use crate::field_path::{FieldPath, Step};
use crate::input::runtime;

pub(super) fn down(conversion: &Conversion, hub: &Path) -> TokenStream {
    let default = quote!(::core::default::Default::default());
    let fields = conversion.members.iter().map(|member| {
        let name = member.name;
        let Some(path) = &member.target else { return quote_spanned!(name.span()=> #name: #default) };
        let (converted, getter) = (member_down(member, quote!(value)), path.getter(hub));
        if path.steps.iter().any(|step| step.optional.is_some()) {
            quote!(#name: match #getter(hub) { ::core::option::Option::Some(value) => #converted, _ => #default })
        } else {
            let steps = path.steps.iter().map(|step| &step.name);
            quote!(#name: { let value = &(*hub) #(.#steps)*; #converted })
        }
    });
    quote!(Self { #(#fields),* })
}

pub(super) fn up(conversion: &Conversion, hub: &Path) -> TokenStream {
    let mut values = Vec::new();
    // What lacks comes first, so that its expression can still read the fields of `old`.
    let mut bindings = Vec::new();
    for (place, lack) in conversion.lacks().enumerate() {
        let (name, value) = (
            format_ident!("lacking_{place}"),
            lacking(conversion, hub, lack),
        );
        bindings.push(quote!(let #name = #value;));
        values.push((&lack.path, quote!(#name)));
    }
    for (member, path) in conversion.mapped() {
        let (name, getter) = (member.name, path.getter(hub));
        let converted = member_up(member, quote!(old.#name), quote!(previous));
        values.push((
            path,
            quote!({ let previous = previous.and_then(#getter); #converted }),
        ));
    }
    // A field that the hub lacks is read by nobody else.
    let unread = conversion
        .members
        .iter()
        .filter(|member| member.target.is_none())
        .map(|member| member.name);
    let built = Literal {
        conversion,
        hub,
        values,
    }
    .at(&FieldPath { steps: Vec::new() });
    quote!({ #(let _ = &old.#unread;)* #(#bindings)* #built })
}

/// For a one-way conversion: code that is never run, and compiles only if each field of the hub is
/// mentioned.
pub(super) fn mention_all(conversion: &Conversion, hub: &Path) -> TokenStream {
    let runtime = runtime();
    let values = conversion
        .places()
        .map(|path| (path, quote!(#runtime::any_value()?)))
        .collect();
    let built = Literal {
        conversion,
        hub,
        values,
    }
    .at(&FieldPath { steps: Vec::new() });
    quote!(const _: fn() -> ::core::option::Option<#hub> = || ::core::option::Option::Some(#built);)
}

fn lacking(conversion: &Conversion, hub: &Path, Lack { path, value }: &Lack) -> TokenStream {
    let (runtime, getter) = (runtime(), path.getter(hub));
    let otherwise = match (value, path.steps.split_last()) {
        (None, Some((Step { name, .. }, parents))) => {
            let parent = type_at(conversion, hub, &path.prefix(parents.len()));
            quote_spanned!(name.span()=> #runtime::defaults::<#parent>().field(|parent| parent.#name))
        }
        _ => quote!(#value),
    };
    quote!(match previous.and_then(#getter) {
        ::core::option::Option::Some(kept) => ::core::clone::Clone::clone(kept),
        ::core::option::Option::None => #otherwise,
    })
}

fn type_at<'a>(conversion: &'a Conversion, hub: &'a Path, path: &FieldPath) -> &'a Path {
    conversion
        .within()
        .find(|within| within.path.names() == path.names())
        .map_or(hub, |within| &within.ty)
}

/// Builds the hub from the values of its places.
struct Literal<'a> {
    conversion: &'a Conversion<'a>,
    hub: &'a Path,
    values: Vec<(&'a FieldPath, TokenStream)>,
}

impl Literal<'_> {
    fn at(&self, place: &FieldPath) -> TokenStream {
        let depth = place.steps.len();
        let mut below: Vec<_> = self
            .values
            .iter()
            .filter(|(path, _)| path.starts_with(place))
            .collect();
        below.sort_by_key(|(path, _)| path.steps.len());
        match below.split_first() {
            Some(((path, whole), [])) if path.steps.len() == depth => whole.clone(),
            Some(((path, whole), parts)) if path.steps.len() == depth => {
                let parts = parts
                    .iter()
                    .map(|(path, value)| assignment(&path.steps[depth..], value));
                let (runtime, typed) = (runtime(), place.getter(self.hub));
                quote!({ let mut whole = #runtime::same_type(#typed, #whole); #(#parts)* whole })
            }
            _ => self.spelled_out(place, below.iter().map(|(path, _)| path.prefix(depth + 1))),
        }
    }

    fn spelled_out(
        &self,
        place: &FieldPath,
        children: impl Iterator<Item = FieldPath>,
    ) -> TokenStream {
        let mut seen = Vec::new();
        let mut fields = Vec::new();
        for child in children {
            let Some(Step { name, optional }) = child
                .steps
                .last()
                .filter(|_| !seen.contains(&child.names()))
            else {
                continue;
            };
            seen.push(child.names());
            let value = self.at(&child);
            fields.push(if optional.is_some() {
                quote!(#name: ::core::option::Option::Some(#value))
            } else {
                quote!(#name: #value)
            });
        }
        let ty = type_at(self.conversion, self.hub, place);
        quote_spanned!(ty.span()=> #ty { #(#fields),* })
    }
}

fn assignment(steps: &[Step], value: &TokenStream) -> TokenStream {
    let steps = steps.iter().map(|Step { name, optional }| match optional {
        Some(_) => quote!(.#name.get_or_insert_default()),
        None => quote!(.#name),
    });
    quote!(whole #(#steps)* = #value;)
}
