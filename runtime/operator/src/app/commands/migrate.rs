//! `migrate`.

use trimtab_core::backend::ApiResult;
use trimtab_core::resource::Kind;

use crate::app::backend::{BackendFlags, Opened};
use crate::app::failure::{CommandResult, Failure};
use crate::app::terminal;
use crate::migrate::Report;
use crate::{App, migrate};

/// Rewrites stored objects in their kind's storage version, so that older versions can be removed
#[derive(clap::Args)]
pub(crate) struct Migrate {
    #[command(flatten)]
    backend: BackendFlags,
}

impl Migrate {
    pub(crate) async fn run(self, app: &App) -> CommandResult {
        // Success on a mistyped directory would be taken as leave to remove a version.
        if self.backend.would_be_new() {
            let advice = "give the --data-dir, --etcd or --kubeconfig that `run` has";
            return Err(Failure::usage(format!(
                "there is no store to migrate; {advice}"
            )));
        }
        let kinds = app.bundle.in_full().all_kinds();
        let opened = self.backend.open(&app.name, kinds.clone()).await?;
        let done = migrate_all(&opened, &kinds).await;
        opened.close().await;
        done
    }
}

async fn migrate_all(opened: &Opened, kinds: &[Kind]) -> CommandResult {
    let (mut problems, mut lines) = (Vec::new(), 0);
    for kind in kinds {
        match migrate_one(opened, kind).await {
            Ok(Some(report)) if report.is_of_note() => {
                terminal::print([format!("{report}\n")])?;
                lines += 1;
                problems.extend(
                    report
                        .failures
                        .iter()
                        .map(|(key, error)| format!("{kind} {key}: {error}")),
                );
            }
            Ok(_) => {}
            Err(error) => problems.push(format!("{kind}: {error}")),
        }
    }
    if !problems.is_empty() {
        problems.push("the migration is not complete; run it again once that is mended".to_owned());
        return Err(Failure::all_failed(problems));
    }
    terminal::print((lines == 0).then(|| "nothing to migrate\n".to_owned()))
}

async fn migrate_one(opened: &Opened, kind: &Kind) -> ApiResult<Option<Report>> {
    match &opened.store {
        Some(store) => {
            // From here on a process with the old storage version cannot write the kind, so nothing
            // is left behind us.
            store.adopt_record(kind).await?;
            migrate::on_store(&*opened.backend, kind).await.map(Some)
        }
        None if kind.needs_definition() => migrate::on_kubernetes(&*opened.backend, kind).await,
        None => Ok(None),
    }
}
