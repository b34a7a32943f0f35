//! The five controllers that take a DeploymentConfig from a trigger to a finished deployment.
//!
//! [`triggers`] raise its version. [`configs`] makes each version a ReplicationController, called a
//! deployment. [`deployments`] gives that a deployer pod, and [`deployer_pods`] moves its phase as
//! the pod's moves.

mod configs;
mod deployer_pods;
mod deployments;
mod failure;
mod plan;
pub(super) mod pods;
pub(super) mod record;
mod triggers;

use std::path::PathBuf;

use trimtab::Bundle;
use trimtab::cli::Launch;

use super::deployer;

/// How deployer pods are run.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "OpenShift")]
struct DeployerSettings {
    /// The image of deployer pods, whose entry point is trimtab. trimtab's own nodes know the
    /// default
    #[arg(long, value_name = "IMAGE", default_value = pods::IMAGE)]
    deployer_image: String,
    /// The service account of deployer pods, on Kubernetes
    #[arg(long, value_name = "NAME")]
    deployer_service_account: Option<String>,
    /// Where the server's credentials are, if deployers are to get one from us.
    #[arg(skip)]
    data_dir: Option<PathBuf>,
}

pub(super) fn bundle() -> Bundle {
    let usual = DeployerSettings {
        deployer_image: pods::IMAGE.to_owned(),
        deployer_service_account: None,
        data_dir: None,
    };
    Bundle::new()
        .given(usual)
        .flags(|settings: DeployerSettings, launch: &mut Launch| {
            let data_dir = (!launch.on_kubernetes()).then(|| launch.data_dir().to_owned());
            launch.given(deployer::tasks(&settings.deployer_image));
            launch.given(DeployerSettings {
                data_dir,
                ..settings
            });
            Ok(())
        })
        .controller::<triggers::ConfigChange>()
        .controller::<triggers::ImageChange>()
        .controller::<configs::Configs>()
        .controller::<deployments::Deployments>()
        .controller::<deployer_pods::DeployerPods>()
}
