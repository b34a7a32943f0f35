//! The flags of a node, which `run` and `agent` share.

use std::io;
use std::net::IpAddr;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use trimtab::cli::duration;
use trimtab::resource::names;

use super::process::Images;
use super::sources::{Origin, PodUrl};

/// The images that are this very program, with the arguments that each adds.
const OWN_IMAGES: &[(&str, &[&str])] = &[("trimtab/deployer", &["deployer"])];

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Node")]
pub(super) struct NodeFlags {
    /// Runs the pods of this node as processes of this user, with no isolation and no image pulled.
    /// Without it, no pod starts a process
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    pub(super) node: Option<String>,
    /// Gives an image the program that a container without a command runs; may be repeated
    #[arg(long, value_name = "NAME=PROGRAM", value_parser = image, requires = "node")]
    image: Vec<(String, PathBuf)>,
    /// Also runs the pods in this directory or file
    #[arg(long, value_name = "DIR", requires = "node")]
    pod_dir: Option<PathBuf>,
    /// Also runs the pods that this URL serves
    #[arg(long, value_name = "URL", requires = "node")]
    pod_url: Option<PodUrl>,
    /// How often --pod-dir and --pod-url are read
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = period, requires = "node")]
    pub(super) source_period: Duration,
    /// How long a source that has not reported holds up the stopping of other sources' leftovers
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = duration, requires = "node")]
    pub(super) source_grace: Duration,
    /// The time between heartbeats; after four missed ones the node is not ready
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = period, requires = "node")]
    pub(super) heartbeat: Duration,
    /// The address at which the API server reaches this node, for logs, exec and port forwarding
    #[arg(long, value_name = "IP", default_value = "127.0.0.1", value_parser = address, requires = "node")]
    pub(super) node_address: IpAddr,
    /// Leaves the pods running on exit, for the next agent to adopt
    #[arg(long, requires = "node")]
    pub(super) keep_pods: bool,
}

impl NodeFlags {
    pub(super) fn origins(&self) -> io::Result<Vec<Origin>> {
        let path = self.pod_dir.as_ref().map(path::absolute).transpose()?;
        Ok(path
            .map(Origin::Path)
            .into_iter()
            .chain(self.pod_url.clone().map(Origin::Url))
            .collect())
    }

    pub(super) fn images(&self, own_program: &Path) -> io::Result<Images> {
        let (mut images, text) = (Images::default(), |path: &Path| {
            path.to_string_lossy().into_owned()
        });
        for (name, arguments) in OWN_IMAGES {
            let command = [text(own_program)]
                .into_iter()
                .chain(arguments.iter().map(|word| (*word).to_owned()));
            images.0.insert((*name).to_owned(), command.collect());
        }
        for (name, program) in &self.image {
            // A pod has a directory of its own, and a bare name is looked for on its PATH.
            let program = if program.components().count() > 1 {
                path::absolute(program)?
            } else {
                program.clone()
            };
            images.0.insert(name.clone(), vec![text(&program)]);
        }
        Ok(images)
    }
}

fn node_name(text: &str) -> Result<String, &'static str> {
    names::check_dns_subdomain(text).map(|()| text.to_owned())
}

fn image(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text
        .split_once('=')
        .filter(|(name, program)| !name.is_empty() && !program.is_empty());
    parts
        .map(|(name, program)| (name.to_owned(), program.into()))
        .ok_or("write it as in nginx=/usr/sbin/nginx")
}

fn period(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|period| !period.is_zero())
        .ok_or_else(|| "it must be more than zero".to_owned())
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    text.parse()
        .ok()
        .filter(|ip: &IpAddr| !ip.is_unspecified())
        .ok_or("name one IP address of this machine")
}
