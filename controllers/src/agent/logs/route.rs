//! The server's end: the `log` subresource of pods.

use std::io;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::TcpStream;
use trimtab::resource::{ByteStream, Serving, StreamRequest};
use trimtab::{ApiError, ApiReason, Cluster, Key, Resource, Time};
use trimtab_api::{Node, Pod};

use super::{ENDPOINT_ANNOTATION, Endpoint, Request, Response, TIMEOUT, read_line, send_line};
use crate::agent::runtime::LogOptions;
use crate::agent::tls::{self, Trust};
use crate::agent::update::seconds;

/// `cluster` is filled when the backend opens.
pub(in crate::agent) fn serving(cluster: Arc<OnceLock<Cluster>>) -> Serving {
    Serving::of(Pod::kind()).stream("log", move |request| open(cluster.get().cloned(), request))
}

fn refusal(message: impl std::fmt::Display) -> ApiError {
    ApiError::new(ApiReason::BadRequest, message)
}

async fn open(cluster: Option<Cluster>, request: StreamRequest) -> Result<ByteStream, ApiError> {
    let cluster = cluster
        .ok_or_else(|| ApiError::new(ApiReason::Unavailable, "the server is still starting"))?;
    let (pod, query): (Pod, _) = (
        serde_json::from_value(request.object).map_err(refusal)?,
        Query(request.query),
    );
    let (container, options) = (container(&pod, query.get("container")?)?, query.options()?);
    let limit: Option<u64> = query.get("limitBytes")?;

    let name = &pod.spec.node_name;
    if name.is_empty() {
        return Ok(Box::pin(tokio::io::empty()));
    }
    let node = cluster.client::<Node>().get(Key::cluster(name)).await?;
    let endpoint = node.and_then(|node| {
        serde_json::from_str(node.metadata.annotations.get(ENDPOINT_ANNOTATION)?).ok()
    });
    let endpoint: Endpoint = endpoint.ok_or_else(|| {
        refusal(format!(
            "the node {name} has no agent, so its pods have no logs"
        ))
    })?;

    let run = run(&pod, &container, query.get("previous")?.unwrap_or(false))?;
    let request = Request {
        token: endpoint.token.clone(),
        pod: pod.metadata.uid.clone(),
        container,
        run,
        options,
    };
    match tokio::time::timeout(TIMEOUT, fetch(&endpoint, &request))
        .await
        .unwrap_or_else(|late| Err(late.into()))
    {
        Ok((None, log)) => Ok(Box::pin(log.take(limit.unwrap_or(u64::MAX)))),
        Ok((Some(cause), _)) => Err(refusal(cause)),
        Err(error) => {
            let message = format!(
                "cannot reach the agent of the node {name} at {}: {error}",
                endpoint.address
            );
            Err(ApiError::new(ApiReason::Unavailable, message))
        }
    }
}

async fn fetch(endpoint: &Endpoint, request: &Request) -> io::Result<(Response, ByteStream)> {
    let (stream, trust) = (
        TcpStream::connect(endpoint.address).await?,
        Trust::Only(endpoint.certificate.clone()),
    );
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(tls::connect(stream, "node", trust).await?);
    send_line(&mut stream, request).await?;
    Ok((read_line(&mut stream).await?, Box::pin(stream)))
}

fn container(pod: &Pod, asked: Option<String>) -> Result<String, ApiError> {
    let names: Vec<_> = pod
        .spec
        .containers
        .iter()
        .chain(&pod.spec.init_containers)
        .map(|each| &*each.name)
        .collect();
    match (
        asked.filter(|asked| !asked.is_empty()),
        &pod.spec.containers[..],
    ) {
        (Some(asked), _) if names.contains(&asked.as_str()) => Ok(asked),
        (None, [only]) => Ok(only.name.clone()),
        _ => Err(refusal(format!(
            "name one of the containers of the pod {}: {}",
            pod.metadata.name,
            names.join(", ")
        ))),
    }
}

/// The id of the run that is meant. While a container backs off, both its log and its previous one
/// are the last run's.
fn run(pod: &Pod, container: &str, previous: bool) -> Result<String, ApiError> {
    let mut statuses = pod
        .status
        .container_statuses
        .iter()
        .chain(&pod.status.init_container_statuses);
    let status = statuses.find(|status| status.name == container);
    let id = match previous {
        true => status
            .and_then(|status| status.last_state.terminated.as_ref())
            .map(|last| &last.container_id),
        false => status.map(|status| &status.container_id),
    };
    id.filter(|id| !id.is_empty()).cloned().ok_or_else(|| {
        let place = format!("container {container:?} in pod {:?}", pod.metadata.name);
        let waiting = status.and_then(|status| status.state.waiting.as_ref());
        refusal(match previous {
            true => format!("previous terminated {place} not found"),
            false => format!(
                "{place} is waiting to start: {}",
                waiting.map_or("ContainerCreating", |why| &why.reason)
            ),
        })
    })
}

struct Query(Vec<(String, String)>);

impl Query {
    fn get<T: FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Result<Option<T>, ApiError> {
        let text = self
            .0
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, text)| text);
        text.map(|text| {
            text.parse()
                .map_err(|error| refusal(format!("{name}={text:?}: {error}")))
        })
        .transpose()
    }

    fn options(&self) -> Result<LogOptions, ApiError> {
        let recent = self
            .get::<u32>("sinceSeconds")?
            .map(|count| Time::now() - seconds(count));
        Ok(LogOptions {
            follow: self.get("follow")?.unwrap_or(false),
            timestamps: self.get("timestamps")?.unwrap_or(false),
            tail_lines: self.get("tailLines")?,
            since: recent.or(self.get("sinceTime")?),
        })
    }
}
