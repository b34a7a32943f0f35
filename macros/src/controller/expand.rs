//! The impl of a controller.

use darling::util::Override;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::attributes::{ControllerOptions, Retry, Word};
use super::model::{Controller, Field};
use crate::input::{List, Verbatim, description, runtime};

pub(super) fn all(controller: &Controller, resource: &Path, fields: &[Field]) -> TokenStream {
    let (input, options, runtime) = (controller.input, &controller.options, runtime());
    let (ty, name, description) = (&input.ident, controller.name(), description(&input.attrs));
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    let (settings, pacing) = (settings(options), pacing(options));
    let access = fields
        .iter()
        .filter(|field| field.is_capability())
        .map(|field| {
            let (ty, options) = (field.ty, field_options(field));
            quote!(<#ty as #runtime::Capability<#resource>>::access(#options))
        });
    let policy = if let Some(Retry::Policy(policy)) = &options.retry {
        Some(policy)
    } else {
        None
    }
    .into_iter();
    let (only, priority) = (options.only.iter(), options.priority.iter());
    let values = fields.iter().map(|field| value(field, resource));
    let wakes = fields.iter().flat_map(|Field { name, options, .. }| {
        options
            .wakes
            .iter()
            .map(move |keys_for| quote!(wiring.wakes(&controller.#name, #keys_for);))
    });
    quote! {
        #[automatically_derived]
        impl #parameters ::trimtab::Controller for #ty #arguments #bounds {
            type Resource = #resource;

            fn spec() -> #runtime::ControllerSpec {
                let mut spec = #runtime::ControllerSpec::new::<#resource>(#name);
                spec.description = #description;
                #settings #pacing
                #(spec.field_access.extend(#access);)*
                spec
            }

            fn wire(wiring: &mut #runtime::Wiring<'_, #resource>) -> ::trimtab::Result<Self> {
                #(wiring.only(#only);)* #(wiring.priority(#priority);)* #(wiring.retry_if(#policy);)*
                let controller = Self { #(#values),* };
                #(#wakes)*
                ::core::result::Result::Ok(controller)
            }
        }
    }
}

fn settings(options: &ControllerOptions) -> TokenStream {
    let runtime = runtime();
    let retry = options.retry.iter().map(|retry| match retry {
        Retry::Always => quote!(Always),
        Retry::Limit(limit) => quote!(Limit(#limit)),
        Retry::Within(period) => quote!(Within(#period)),
        Retry::Policy(policy) => {
            let name = if let syn::Expr::Path(path) = &**policy {
                path.to_token_stream().to_string()
            } else {
                "policy".into()
            };
            let name = name.replace(' ', "");
            quote!(Function(#name))
        }
    });
    let (finalizer, labels, fields) = (
        options.finalizer.iter(),
        options.labels.iter(),
        options.fields.iter(),
    );
    let (resync, timeout) = (options.resync.iter(), options.timeout.iter());
    let workers = options
        .workers
        .iter()
        .map(|count| Literal::u32_unsuffixed(count.0));
    quote! {
        #(spec.retry = #runtime::RetryPolicy::#retry;)*
        #(spec.finalizer = ::core::option::Option::Some(#finalizer);)*
        #(spec.resync = ::core::option::Option::Some(#resync);)*
        #(spec.timeout = #timeout;)* #(spec.workers = #workers;)* #(spec.labels = #labels;)* #(spec.fields = #fields;)*
    }
}

fn pacing(options: &ControllerOptions) -> TokenStream {
    let (min, max) = (
        options.backoff.iter().flat_map(|b| &b.min),
        options.backoff.iter().flat_map(|b| &b.max),
    );
    let per_second = options
        .rate
        .iter()
        .flat_map(|rate| &rate.per_second)
        .map(|rate| rate.0);
    let burst = options
        .rate
        .iter()
        .flat_map(|rate| &rate.burst)
        .map(|burst| burst.0);
    quote! {
        #(spec.pacing.min_backoff = #min;)* #(spec.pacing.max_backoff = #max;)*
        #(spec.pacing.per_second = #per_second;)* #(spec.pacing.burst = #burst;)*
    }
}

fn value(field: &Field, resource: &Path) -> TokenStream {
    let (name, ty, runtime) = (field.name, field.ty, runtime());
    let wiring = quote!(wiring);
    match &field.options.default {
        Some(Override::Explicit(value)) => quote!(#name: #value),
        Some(Override::Inherit) => quote!(#name: <#ty as ::core::default::Default>::default()),
        None if field.is_capability() => {
            let options = field_options(field);
            quote!(#name: <#ty as #runtime::Capability<#resource>>::wire(wiring, #options)?)
        }
        None => {
            let text = name.to_string();
            quote_spanned!(ty.span()=> #name: #wiring.given::<#ty>(#text)?)
        }
    }
}

fn field_options(Field { options, .. }: &Field) -> TokenStream {
    let text =
        |text: &Option<Verbatim>| text.as_ref().map_or(quote!(""), ToTokens::to_token_stream);
    let words = |list: &Option<List<Word>>| {
        let words = list.iter().flat_map(|list| &list.0).map(|word| &word.0);
        quote!(&[#(#words),*])
    };
    let (labels, fields, component) = (
        text(&options.labels),
        text(&options.fields),
        text(&options.component),
    );
    let (verbs, subresources, runtime) = (
        words(&options.verbs),
        words(&options.subresources),
        runtime(),
    );
    quote!(&#runtime::FieldOptions {
        labels: #labels, fields: #fields, verbs: #verbs, subresources: #subresources, component: #component,
    })
}
