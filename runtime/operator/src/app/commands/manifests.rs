//! `manifests`.

use crate::App;
use crate::app::failure::{CommandResult, Failure};
use crate::app::flag_values::namespace_name;
use crate::app::terminal;
use crate::app::terminal::Format;
use crate::generate::{Catalog, Install, Webhook};

/// Prints what a Kubernetes cluster needs to run this operator
#[derive(clap::Args)]
pub(crate) struct Manifests {
    /// The definitions of its kinds; its namespace, account and rights; or those and the rest
    #[arg(default_value = "all")]
    part: Part,
    /// The operator's image; adds a Deployment, and a webhook if a kind needs one
    #[arg(long)]
    image: Option<String>,
    /// Where the cluster reaches the webhook of an operator that runs outside it
    #[arg(long, value_name = "URL", value_parser = webhook_url)]
    webhook_url: Option<String>,
    /// Leaves out the webhook: only the storage version is served, and only the schema is enforced
    #[arg(long, conflicts_with = "webhook_url")]
    no_webhook: bool,
    /// Where the operator runs [default: its name with `-system`]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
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
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Crds,
    Rbac,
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
        let unfit = |why| {
            Failure::failed(format!(
                "the app's name {:?} cannot name its objects: {why}",
                app.name
            ))
        };
        namespace_name(&app.name).map_err(unfit)?;
        let catalog = self.catalog(app)?;
        let usual = Install::new(&catalog);
        let (webhook, namespace) = (
            self.webhook(&usual)?,
            self.namespace.unwrap_or(usual.namespace),
        );
        let watched = if self.namespaced {
            vec![namespace.clone()]
        } else {
            Vec::from_iter(std::collections::BTreeSet::from_iter(self.watch))
        };
        let install = Install {
            webhook,
            namespace,
            watched,
            controllers: self.controllers,
            catalog: &catalog,
        };
        if self.part == Part::All && self.image.is_none() && self.webhook_url.is_none() {
            terminal::warning("without --image there is no Deployment and no webhook");
        }
        self.output.print_list(match self.part {
            Part::Crds => install.crds()?,
            Part::Rbac => install.rbac(),
            Part::All => install.all(self.image.as_deref())?,
        })
    }

    fn catalog(&self, app: &App) -> CommandResult<Catalog> {
        let bundle = app
            .bundle
            .for_kubernetes(&self.controllers)
            .select(&self.controllers, &[])?;
        let (mut kinds, controllers): (_, Vec<_>) = (bundle.all_kinds(), bundle.specs().collect());
        if !self.controllers.is_empty() {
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

    fn webhook(&self, install: &Install<'_>) -> CommandResult<Option<Webhook>> {
        let has_service = self.image.is_some() && !self.no_webhook && install.needs_webhook()?;
        Ok(self
            .webhook_url
            .clone()
            .map(Webhook::Url)
            .or(has_service.then_some(Webhook::Service)))
    }
}
