//! The impl of a controller.

use darling::util::Override;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::attributes::{ControllerOptions, Retry, Rule, Word};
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
            let (ty, options) = (field.ty, field_options(field, options));
            quote!(<#ty as #runtime::Capability<#resource>>::access(#options))
        });
    let rules = options.rule.iter().map(rule);
    let condition = options.condition.iter().map(
        |name| quote_spanned!(name.span()=> condition(#name, |status| &mut status.conditions)),
    );
    let status_access = options.condition.iter().map(|_| {
        quote!(<::trimtab::StatusWriter<#resource> as #runtime::Capability<#resource>>::access(&::core::default::Default::default()))
    });
    // Nothing collects remote children, so their owner must stay until they are deleted.
    let finalizer = (options.finalizer.is_none()
        && fields.iter().any(|field| field.options.remote.is_present()))
    .then(|| {
        format!(
            "trimtab.dev/{}",
            format!("{name:.63}").trim_end_matches(|c: char| !c.is_ascii_alphanumeric())
        )
    })
    .into_iter();
    let policy = if let Some(Retry::Policy(policy)) = &options.retry {
        Some(policy)
    } else {
        None
    }
    .into_iter();
    let (only, priority) = (options.only.iter(), options.priority.iter());
    let values = fields.iter().map(|field| value(field, resource, options));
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
                #(spec.field_access.extend(#status_access);)*
                #(spec.rules.push(#rules);)*
                #(spec.finalizer = ::core::option::Option::Some(#finalizer);)*
                spec
            }

            fn wire(wiring: &mut #runtime::Wiring<'_, #resource>) -> ::trimtab::Result<Self> {
                #(wiring.only(#only);)* #(wiring.priority(#priority);)* #(wiring.retry_if(#policy);)*
                #(wiring.#condition;)*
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

fn words(list: Option<&List<Word>>) -> TokenStream {
    let words = list.iter().flat_map(|list| &list.0).map(|word| &word.0);
    quote!(&[#(#words),*])
}

fn rule(rule: &Rule) -> TokenStream {
    let (runtime, is_cluster_wide) = (runtime(), rule.cluster.is_present());
    let group = rule
        .group
        .as_ref()
        .map_or(quote!(""), ToTokens::to_token_stream);
    let [resources, verbs, names] = [
        Some(&rule.resources),
        Some(&rule.verbs),
        rule.names.as_ref(),
    ]
    .map(words);
    quote!(#runtime::Rule { group: #group, resources: #resources, verbs: #verbs, names: #names, is_cluster_wide: #is_cluster_wide })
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

fn value(field: &Field, resource: &Path, of_all: &ControllerOptions) -> TokenStream {
    let (name, ty, runtime) = (field.name, field.ty, runtime());
    let wiring = quote!(wiring);
    match &field.options.default {
        Some(Override::Explicit(value)) => quote!(#name: #value),
        Some(Override::Inherit) => quote!(#name: <#ty as ::core::default::Default>::default()),
        None if field.is_capability() => {
            let options = field_options(field, of_all);
            quote!(#name: <#ty as #runtime::Capability<#resource>>::wire(wiring, #options)?)
        }
        None => {
            let text = name.to_string();
            quote_spanned!(ty.span()=> #name: #wiring.given::<#ty>(#text)?)
        }
    }
}

fn field_options(Field { options, .. }: &Field, of_all: &ControllerOptions) -> TokenStream {
    let text =
        |text: &Option<Verbatim>| text.as_ref().map_or(quote!(""), ToTokens::to_token_stream);
    let (optional, remote, never_adopts) = (
        options.optional.is_present(),
        options.remote.is_present(),
        options.adopt.or(of_all.adopt) == Some(false),
    );
    let (labels, fields, component) = (
        text(&options.labels),
        text(&options.fields),
        text(&options.component),
    );
    let (verbs, subresources, runtime) = (
        words(options.verbs.as_ref()),
        words(options.subresources.as_ref()),
        runtime(),
    );
    quote!(&#runtime::FieldOptions {
        labels: #labels, fields: #fields, verbs: #verbs, subresources: #subresources, component: #component,
        optional: #optional, remote: #remote, never_adopts: #never_adopts,
    })
}
