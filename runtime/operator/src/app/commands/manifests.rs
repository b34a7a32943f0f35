//! `manifests`.

use trimtab_core::resource::meta::ANNOTATIONS_LIMIT;

use super::values::ValueFlags;
use crate::App;
use crate::app::failure::{CommandResult, Failure};
use crate::app::flag_values::namespace_name;
use crate::app::terminal;
use crate::app::terminal::Format;
use crate::generate::{Catalog, Install, Webhook};

/// Prints what a Kubernetes cluster needs to run this operator
#[derive(clap::Args)]
pub(crate) struct Manifests {
    /// The definitions of its kinds; its account and rights; all but the definitions; or all
    #[arg(default_value = "all")]
    part: Part,

    /// Where the cluster reaches the webhook of an operator that runs outside it
    #[arg(long, value_name = "URL", value_parser = webhook_url)]
    webhook_url: Option<String>,
    /// Leaves out the webhook: only the storage version is served, and only the schema is enforced
    #[arg(long, conflicts_with = "webhook_url")]
    no_webhook: bool,
    /// Where the operator runs; it must exist [default: its name with `-system`, which is printed too]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Prints that Namespace too, so that deleting the output deletes all that is in it
    #[arg(long, requires = "namespace")]
    create_namespace: bool,
    /// Limits the operator, and its rights, to that namespace
    #[arg(long)]
    namespaced: bool,
    /// Limits it to these namespaces, with a Role in each
    #[arg(long, value_name = "NAME[,NAME]", value_delimiter = ',', value_parser = namespace_name, conflicts_with = "namespaced")]
    watch: Vec<String>,
    /// Runs only these controllers, with only their rights and kinds
    #[arg(long, value_name = "NAME[,NAME]", value_delimiter = ',')]
    controllers: Vec<String>,
    /// In JSON, the objects make a v1 List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    values: ValueFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Crds,
    Rbac,
    Operator,
    All,
}

fn webhook_url(text: &str) -> Result<String, &'static str> {
    match text.strip_prefix("https://") {
        Some(rest) if !rest.is_empty() && !rest.contains(['?', '#', '@', ' ']) => {
            Ok(text.to_owned())
        }
        _ => Err("Kubernetes calls only https://HOST[:PORT], with no user, query or fragment"),
    }
}

impl Manifests {
    pub(crate) fn run(self, app: &App) -> CommandResult {
        let (catalog, values) = (catalog(app, &self.controllers)?, self.values.values()?);
        let usual = Install::new(&catalog);
        let has_service = values.image.is_some() && !self.no_webhook && usual.needs_webhook()?;
        let namespace = self.namespace.unwrap_or(usual.namespace);
        let watched = if self.namespaced {
            vec![namespace.clone()]
        } else {
            Vec::from_iter(std::collections::BTreeSet::from_iter(self.watch))
        };
        let install = Install {
            webhook: self
                .webhook_url
                .map(Webhook::Url)
                .or(has_service.then_some(Webhook::Service)),
            namespace,
            creates_namespace: self.create_namespace,
            watched,
            controllers: self.controllers,
            catalog: &catalog,
        };
        let mut objects = Vec::new();
        if matches!(self.part, Part::Crds | Part::All) {
            objects = install.crds().map_err(Failure::by_line)?;
            for line in install
                .dropped_versions()?
                .iter()
                .filter(|_| !self.no_webhook)
            {
                terminal::warning(&format!(
                    "{line}; give --image or --webhook-url, or --no-webhook if that is meant"
                ));
            }
            for crd in objects
                .iter()
                .filter(|crd| crd.to_string().len() > ANNOTATIONS_LIMIT)
            {
                terminal::warning(&format!(
                    "the CRD {} is too large for a plain `kubectl apply`; add --server-side",
                    crd["metadata"]["name"]
                ));
            }
        }
        match self.part {
            Part::Crds => {}
            Part::Rbac => objects.extend(install.rbac()),
            Part::Operator | Part::All => {
                if values.image.is_none() && install.webhook.is_none() {
                    terminal::warning("without --image there is no Deployment and no webhook");
                }
                objects.extend(install.operator(&values).map_err(Failure::usage)?);
            }
        }
        self.output.print_list(objects)
    }
}

/// What these controllers, or else all, need on a cluster.
pub(super) fn catalog(app: &App, chosen: &[String]) -> CommandResult<Catalog> {
    let unfit = |why| {
        Failure::failed(format!(
            "the app's name {:?} cannot name its objects: {why}",
            app.name
        ))
    };
    namespace_name(&app.name).map_err(unfit)?;
    let bundle = app.bundle.for_kubernetes(chosen).select(chosen, &[])?;
    let (mut kinds, controllers): (_, Vec<_>) = (bundle.all_kinds(), bundle.specs().collect());
    if !chosen.is_empty() {
        kinds.retain(|kind| {
            controllers
                .iter()
                .flat_map(|spec| spec.access())
                .any(|access| access.kind == *kind)
        });
    }
    Ok(Catalog {
        name: app.name.clone(),
        kinds,
        controllers,
        on_request: Vec::new(),
        admissions: bundle.admissions.clone(),
    })
}
