//! `--etcd`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trimtab_store::Store;

use crate::app::failure::{CommandResult, Failure};

#[derive(clap::Args)]
pub(super) struct EtcdFlags {
    /// In etcd, at these endpoints
    #[arg(
        long,
        env = "TRIMTAB_ETCD",
        value_name = "URL[,URL]",
        value_delimiter = ',',
        hide_env_values = true
    )]
    etcd: Vec<String>,
    /// What all keys in etcd start with
    #[arg(
        long,
        env = "TRIMTAB_ETCD_PREFIX",
        value_name = "PREFIX",
        requires = "etcd",
        default_value = "/registry"
    )]
    etcd_prefix: String,
    /// The authority of etcd's certificates, for https URLs
    #[arg(long, env = "TRIMTAB_ETCD_CA", value_name = "FILE", requires = "etcd")]
    etcd_ca: Option<PathBuf>,
    /// A client certificate for etcd
    #[arg(long, env = "TRIMTAB_ETCD_CERT", value_name = "FILE", requires_all = ["etcd", "etcd_key"])]
    etcd_cert: Option<PathBuf>,
    /// The key of --etcd-cert
    #[arg(
        long,
        env = "TRIMTAB_ETCD_KEY",
        value_name = "FILE",
        requires = "etcd_cert"
    )]
    etcd_key: Option<PathBuf>,
    /// A user of etcd, whose password is in TRIMTAB_ETCD_PASSWORD or --etcd-password-file
    #[arg(
        long,
        env = "TRIMTAB_ETCD_USER",
        value_name = "NAME",
        requires = "etcd"
    )]
    etcd_user: Option<String>,
    /// Holds the password of --etcd-user
    #[arg(
        long,
        env = "TRIMTAB_ETCD_PASSWORD_FILE",
        value_name = "FILE",
        requires = "etcd_user"
    )]
    etcd_password_file: Option<PathBuf>,
    /// How much of etcd's history to leave when compacting it; `0s` never compacts
    #[arg(
        long,
        env = "TRIMTAB_ETCD_HISTORY",
        value_name = "TIME",
        requires = "etcd",
        default_value = "1m"
    )]
    #[arg(value_parser = crate::app::flag_values::duration)]
    etcd_history: Duration,
}

impl EtcdFlags {
    pub(super) fn is_chosen(&self) -> bool {
        !self.etcd.is_empty()
    }

    #[cfg(not(feature = "etcd"))]
    pub(super) fn open(&self) -> CommandResult<Arc<dyn Store>> {
        Err(Failure::usage(
            "this program was built without etcd; install `protoc` and build it with `--features etcd`",
        ))
    }

    #[cfg(feature = "etcd")]
    pub(super) fn open(&self) -> CommandResult<Arc<dyn Store>> {
        use trimtab_store::{EtcdOptions, EtcdStore};

        let text =
            |path: &Option<PathBuf>| path.as_deref().map(trimtab_manifest::read_text).transpose();
        let pem = |path| CommandResult::Ok(text(path)?.map(String::into_bytes));
        let password = text(&self.etcd_password_file)?
            .map(|text| text.trim_end_matches(['\r', '\n']).to_owned());
        let password = password.or_else(|| std::env::var("TRIMTAB_ETCD_PASSWORD").ok());
        if self.etcd_user.is_some() && password.is_none() {
            return Err(Failure::usage(
                "--etcd-user needs a password: set TRIMTAB_ETCD_PASSWORD or --etcd-password-file",
            ));
        }
        let options = EtcdOptions {
            prefix: self.etcd_prefix.clone(),
            authority: pem(&self.etcd_ca)?,
            identity: pem(&self.etcd_cert)?.zip(pem(&self.etcd_key)?),
            login: self.etcd_user.clone().zip(password),
            history: Some(self.etcd_history).filter(|history| !history.is_zero()),
            ..EtcdOptions::new(self.etcd.clone())
        };
        Ok(Arc::new(EtcdStore::new(options).map_err(Failure::usage)?))
    }
}
