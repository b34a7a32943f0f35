//! The sources that are read again and again: `--pod-dir` and `--pod-url`.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use hyper::{Request, Uri};
use tokio::sync::mpsc;
use trimtab::{ObjectMeta, manifest};
use trimtab_api::{Node, Pod};

use super::Source;
use super::manifests::ReadResult;
use crate::agent::context::Context;
use crate::agent::tls::Trust;
use crate::agent::{files, http, shortage};

const FETCH_TIME: Duration = Duration::from_secs(10);
const BODY_BYTES: usize = 10 << 20;

#[derive(Clone, Debug)]
pub(in crate::agent) enum Origin {
    Path(PathBuf),
    Url(PodUrl),
}

#[derive(Clone, Debug)]
pub(in crate::agent) struct PodUrl(Uri);

impl FromStr for PodUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let uri: Uri = text
            .parse()
            .map_err(|error| format!("it is no URL: {error}"))?;
        match (uri.scheme_str(), uri.authority()) {
            (_, Some(authority)) if authority.as_str().contains('@') => {
                Err("a user name is not supported".to_owned())
            }
            (Some("http" | "https"), Some(_)) => Ok(Self(uri)),
            _ => Err("it must begin with http:// or https://".to_owned()),
        }
    }
}

impl Origin {
    pub(in crate::agent) fn source(&self) -> Source {
        match self {
            Self::Path(_) => Source::File,
            Self::Url(_) => Source::Http,
        }
    }

    pub(super) async fn read(&self, node: &str) -> ReadResult {
        match self {
            Self::Path(path) => {
                let (path, node) = (path.clone(), node.to_owned());
                tokio::task::spawn_blocking(move || read_path(&path, &node))
                    .await
                    .unwrap_or_else(ReadResult::nothing)
            }
            Self::Url(url) => url.read(node).await,
        }
    }
}

/// Sends the result of each read: the whole set, or `None` if it gave nothing to report.
pub(in crate::agent) async fn poll(
    context: Arc<Context>,
    origin: Origin,
    period: Duration,
    reports: mpsc::Sender<(Source, Option<Vec<Pod>>)>,
) {
    let node = Node {
        metadata: ObjectMeta::named(&context.node),
        ..Node::default()
    };
    let mut told = BTreeSet::new();
    loop {
        let ReadResult { pods, problems } = origin.read(&context.node).await;
        for problem in problems.difference(&told) {
            tracing::warn!(source = origin.source().as_str(), "{problem}");
            context.events.warning(&node, "FailedValidation", problem);
        }
        told = problems;
        if reports.send((origin.source(), pods)).await.is_err() {
            return;
        }
        tokio::time::sleep(period).await;
    }
}

fn read_path(path: &Path, node: &str) -> ReadResult {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            ReadResult::of(&[], Source::File, node)
        }
        Err(error) => ReadResult::nothing(files::naming(path)(error)),
        Ok(metadata) if metadata.is_dir() => {
            read_folder(path, node).unwrap_or_else(ReadResult::nothing)
        }
        // A pipe would block for ever.
        Ok(metadata) if !metadata.is_file() => {
            ReadResult::nothing(format!("{} is no file or directory", path.display()))
        }
        Ok(_) => manifest::read(path).map_or_else(ReadResult::nothing, |all| {
            ReadResult::all_or_nothing(&all, Source::File, node)
        }),
    }
}

fn read_folder(folder: &Path, node: &str) -> io::Result<ReadResult> {
    let names = files::names(folder)?
        .into_iter()
        .filter(|name| !name.starts_with('.') && !name.ends_with('~'));
    let (mut manifests, mut problems) = (Vec::new(), Vec::new());
    for path in names
        .map(|name| folder.join(name))
        .filter(|path| path.is_file())
    {
        match manifest::read(path) {
            Ok(found) => manifests.extend(found),
            // Skipping the file would stop its pods.
            Err(error) if shortage::tells_of_shortage(&error.to_string()) => {
                return Err(io::Error::other(error));
            }
            Err(error) => problems.push(error.to_string()),
        }
    }
    let mut result = ReadResult::of(&manifests, Source::File, node);
    result.problems.extend(problems);
    Ok(result)
}

impl PodUrl {
    async fn read(&self, node: &str) -> ReadResult {
        let response = http::send(Request::get(&self.0), Trust::System, Some(BODY_BYTES));
        // The query may hold a token, and the name goes into logs and events.
        let name = self
            .0
            .to_string()
            .split('?')
            .next()
            .unwrap_or_default()
            .to_owned();
        match tokio::time::timeout(FETCH_TIME, response).await {
            Err(_) => ReadResult::nothing(format!("{name}: no answer within {FETCH_TIME:?}")),
            Ok(Err(error)) => ReadResult::nothing(format!("{name}: {error}")),
            Ok(Ok(response)) if response.status().as_u16() != 200 => ReadResult::nothing(format!(
                "{name}: HTTP status {}",
                response.status().as_u16()
            )),
            Ok(Ok(response)) => manifest::parse(&name, response.body())
                .map_or_else(ReadResult::nothing, |all| {
                    ReadResult::all_or_nothing(&all, Source::Http, node)
                }),
        }
    }
}
