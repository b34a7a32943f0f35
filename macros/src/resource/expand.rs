//! The impls of a resource.

use darling::util::Override;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Type};

use super::attributes::{Column, Scale};
use super::model::Resource;
use super::wire;
use crate::input::{description, inside_option, option, runtime};

pub(super) fn all(resource: &Resource, metadata: &Type) -> TokenStream {
    let (name, runtime) = (&resource.input.ident, runtime());
    let (wire, status, declaration) = (
        wire::impls(resource),
        status(resource),
        declaration(resource),
    );
    let selectable = resource.selectable().map(|path| path.dotted());
    quote! {
        const _: () = {
            #wire
            #status

            #[automatically_derived]
            impl ::trimtab::Object for #name {
                type Meta = #metadata;

                fn meta(&self) -> &Self::Meta {
                    &self.metadata
                }
            }

            #[automatically_derived]
            impl ::trimtab::Resource for #name {
                fn kind() -> ::trimtab::Kind {
                    static KIND: ::std::sync::OnceLock<::trimtab::Kind> = ::std::sync::OnceLock::new();
                    ::core::clone::Clone::clone(KIND.get_or_init(|| #declaration))
                }
            }

            #[automatically_derived]
            impl #runtime::Selectable for #name {
                const PATHS: &'static [&'static str] = &[#(#selectable),*];
            }
        };
    }
}

fn status(resource: &Resource) -> Option<TokenStream> {
    let field = resource.field("status").filter(|_| resource.has_status())?;
    let (name, ty) = (&resource.input.ident, &field.ty);
    let (ty, access) = match inside_option(ty) {
        Some(inner) => (inner, quote!(self.status.get_or_insert_default())),
        None => (ty, quote!(&mut self.status)),
    };
    Some(quote! {
        #[automatically_derived]
        impl ::trimtab::HasStatus for #name {
            type Status = #ty;

            fn status_mut(&mut self) -> &mut Self::Status {
                #access
            }
        }
    })
}

fn declaration(resource: &Resource) -> TokenStream {
    let (name, options, runtime) = (&resource.input.ident, &resource.options, runtime());
    let spec = plain_facts(resource);
    let versions = options
        .also
        .iter()
        .flat_map(|list| &list.0)
        .map(|ty| quote_spanned!(ty.span()=> .also::<#ty>()));
    let unconverted = options
        .unconverted
        .iter()
        .flat_map(|list| &list.0)
        .map(|ty| quote_spanned!(ty.span()=> .unconverted::<#ty>()));
    let columns = options
        .column
        .iter()
        .map(|column| self::column(column, name));
    let selectable = resource.selectable().map(|path| path.checked(name));
    let scale = options.scale.as_ref().map(|scale| self::scale(scale, name));
    let (default, validate, hooks) = (
        options.default.iter(),
        options.validate.iter(),
        &options.hooks,
    );
    quote! {
        #runtime::Declaration::<Self>::new(#spec)
            #(#versions)* #(#unconverted)* #(#columns)* #(.selectable(#selectable))* #scale
            #(.defaults(#default))* #(.validation(#validate))* #(.hooks(#hooks))*
            .finish()
    }
}

fn plain_facts(resource: &Resource) -> TokenStream {
    let (options, runtime) = (&resource.options, runtime());
    let (group, version, kind, plural) = (
        resource.group(),
        resource.version(),
        resource.kind(),
        resource.plural(),
    );
    let (short, category) = (&options.short, &options.category);
    let (namespaced, has_status) = (!options.cluster.is_present(), resource.has_status());
    let (builtin, read_only) = (options.builtin.is_present(), options.read_only.is_present());
    let storage = options
        .storage
        .iter()
        .filter(|storage| storage.value() != version);
    let folder = options.storage_folder.iter();
    let description = description(&resource.input.attrs);
    let (singular, crd) = (options.singular.iter(), crd_facts(resource));
    quote! {
        #runtime::KindSpec {
            group: #group.into(),
            version: #version.into(),
            name: #kind.into(),
            plural: #plural.into(),
            short_names: ::std::vec![#(#short.into()),*],
            categories: ::std::vec![#(#category.into()),*],
            description: #description.into(),
            namespaced: #namespaced,
            has_status: #has_status,
            builtin: #builtin,
            read_only: #read_only,
            crd: #crd,
            #(singular: ::core::option::Option::Some(#singular.into()),)*
            #(storage_version: ::core::option::Option::Some(#storage.into()),)*
            #(storage_folder: ::core::option::Option::Some(#folder.into()),)*
            ..::core::default::Default::default()
        }
    }
}

fn crd_facts(resource: &Resource) -> TokenStream {
    let (options, runtime) = (&resource.options, runtime());
    let (is_external, like_controller_gen, is_unserved) = (
        options.external.is_present(),
        options.controller_gen.is_present(),
        options.unserved.is_present(),
    );
    let deprecation = option(options.deprecated.clone().map(Override::unwrap_or_default));
    let patch = option(options.definition.as_ref().map(|text| &text.0));
    quote! {
        #runtime::CrdSpec {
            is_external: #is_external,
            like_controller_gen: #like_controller_gen,
            is_unserved: #is_unserved,
            deprecation: #deprecation,
            patch: #patch,
            ..::core::default::Default::default()
        }
    }
}

fn column(column: &Column, root: &Ident) -> Option<TokenStream> {
    let runtime = runtime();
    let cell = match (&column.path, &column.condition, &column.with) {
        (Some(path), ..) => {
            let path = path.checked(root);
            quote!(#runtime::Cell::At(#path))
        }
        (_, Some(condition), _) => quote!(#runtime::Cell::Condition(#condition)),
        (.., Some(with)) => {
            quote!(#runtime::Cell::Computed(|json| #runtime::compute::<Self>(json, |object| {
                #runtime::cell(#runtime::call(object, #with))
            })))
        }
        _ => return None,
    };
    let (name, wide) = (&column.name, column.wide.is_present());
    let data_type = option(column.data_type.as_ref());
    let [description, format] =
        [&column.description, &column.format].map(|text| text.as_deref().unwrap_or_default());
    Some(quote!(.column(#name, #cell, #data_type, #wide, #description, #format)))
}

fn scale(scale: &Scale, root: &Ident) -> TokenStream {
    let (spec, status) = (scale.spec.checked(root), scale.status.checked(root));
    let selector = option(scale.selector.as_ref().map(|path| path.checked(root)));
    quote!(.scale(#spec, #status, #selector))
}
