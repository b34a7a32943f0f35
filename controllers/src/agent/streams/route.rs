//! The server's end: the subresources `log`, `exec` and `portforward` of pods.

use std::io;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use trimtab::resource::{ByteStream, Serving, StreamRequest};
use trimtab::{ApiError, ApiReason, Bundle, Cluster, Key, Resource, Time};
use trimtab_api::{Node, Pod};

use super::{
    Action, ENDPOINT_ANNOTATION, Endpoint, Request, Response, TIMEOUT, key, read_line, send_line,
};
use crate::agent::runtime::LogOptions;
use crate::agent::tls::{self, Trust};
use crate::agent::update::seconds;

type Connection = BufReader<tokio_rustls::client::TlsStream<TcpStream>>;

/// `cluster` is filled when the backend opens.
pub(in crate::agent) fn bundle(cluster: &Arc<OnceLock<Cluster>>) -> Bundle {
    let secret = Arc::new(OnceLock::new());
    let interactive = |action: fn(&Query) -> Result<Action, ApiError>| {
        let (cluster, secret) = (cluster.clone(), secret.clone());
        move |request| interact(cluster.get().cloned(), secret.clone(), request, action)
    };
    let opened = cluster.clone();
    let pods = Serving::of(Pod::kind())
        .stream("log", move |request| log(opened.get().cloned(), request))
        .stream("exec", interactive(Query::command))
        .stream("portforward", interactive(Query::port));
    Bundle::new().serving(pods).serving(key::serving())
}

fn refusal(message: impl std::fmt::Display) -> ApiError {
    ApiError::new(ApiReason::BadRequest, message)
}

fn started(cluster: Option<Cluster>) -> Result<Cluster, ApiError> {
    cluster.ok_or_else(|| ApiError::new(ApiReason::Unavailable, "the server is still starting"))
}

async fn log(cluster: Option<Cluster>, request: StreamRequest) -> Result<ByteStream, ApiError> {
    let cluster = started(cluster)?;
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
    let (_, endpoint) = agent_of(&cluster, name, "have no logs").await?;
    let run = run(&pod, &container, query.get("previous")?.unwrap_or(false))?;
    let request = Request {
        token: endpoint.token.clone(),
        pod: pod.metadata.uid.clone(),
        container,
        run,
        options,
        action: None,
        key: String::new(),
    };
    Ok(Box::pin(
        ask(name, &endpoint, &request)
            .await?
            .take(limit.unwrap_or(u64::MAX)),
    ))
}

async fn interact(
    cluster: Option<Cluster>,
    secret: Arc<OnceLock<String>>,
    request: StreamRequest,
    action: fn(&Query) -> Result<Action, ApiError>,
) -> Result<ByteStream, ApiError> {
    let (cluster, query) = (started(cluster)?, Query(request.query));
    let (pod, action): (Pod, _) = (
        serde_json::from_value(request.object).map_err(refusal)?,
        action(&query)?,
    );
    let container = match action {
        Action::Exec { .. } => container(&pod, query.get("container")?)?,
        Action::Forward { .. } => pod
            .spec
            .containers
            .first()
            .map(|first| first.name.clone())
            .unwrap_or_default(),
    };
    let name = &pod.spec.node_name;
    if name.is_empty() {
        return Err(refusal(format!(
            "pod {} does not have a host assigned",
            pod.metadata.name
        )));
    }
    let (node, endpoint) = agent_of(&cluster, name, "run no process").await?;
    if !endpoint.is_interactive {
        return Err(refusal(format!(
            "the agent of the node {name} is too old for this; upgrade it"
        )));
    }
    let fresh = tls::new_secret().map_err(|error| ApiError::new(ApiReason::Internal, error))?;
    let key = key::introduce(&cluster, secret.get_or_init(|| fresh), &node, &endpoint).await?;
    let (run, options) = Default::default();
    let asked = Request {
        token: endpoint.token.clone(),
        pod: pod.metadata.uid.clone(),
        container,
        run,
        options,
        action: Some(action),
        key,
    };
    let (answer, mut to_agent) = tokio::io::split(ask(name, &endpoint, &asked).await?);
    let mut upload = request
        .upload
        .unwrap_or_else(|| Box::pin(tokio::io::empty()));
    // It ends with the upload, or with the connection.
    tokio::spawn(async move {
        tokio::io::copy(&mut upload, &mut to_agent).await?;
        to_agent.shutdown().await
    });
    Ok(Box::pin(answer))
}

async fn agent_of(
    cluster: &Cluster,
    name: &str,
    consequence: &str,
) -> Result<(Arc<Node>, Endpoint), ApiError> {
    let node = cluster.client::<Node>().get(Key::cluster(name)).await?;
    let endpoint = node.as_ref().and_then(|node| {
        serde_json::from_str(node.metadata.annotations.get(ENDPOINT_ANNOTATION)?).ok()
    });
    node.zip(endpoint).ok_or_else(|| {
        refusal(format!(
            "the node {name} has no agent, so its pods {consequence}"
        ))
    })
}

async fn ask(node: &str, endpoint: &Endpoint, request: &Request) -> Result<Connection, ApiError> {
    match tokio::time::timeout(TIMEOUT, fetch(endpoint, request))
        .await
        .unwrap_or_else(|late| Err(late.into()))
    {
        Ok((None, connection)) => Ok(connection),
        Ok((Some(cause), _)) => Err(refusal(cause)),
        Err(error) => {
            let message = format!(
                "cannot reach the agent of the node {node} at {}: {error}",
                endpoint.address
            );
            Err(ApiError::new(ApiReason::Unavailable, message))
        }
    }
}

async fn fetch(endpoint: &Endpoint, request: &Request) -> io::Result<(Response, Connection)> {
    let (stream, trust) = (
        TcpStream::connect(endpoint.address).await?,
        Trust::Only(endpoint.certificate.clone()),
    );
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(tls::connect(stream, "node", trust).await?);
    send_line(&mut stream, request).await?;
    Ok((read_line(&mut stream).await?, stream))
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

    fn command(&self) -> Result<Action, ApiError> {
        let words = self.0.iter().filter(|(name, _)| name == "command");
        let command = Vec::from_iter(words.map(|(_, word)| word.clone()));
        if command.is_empty() {
            return Err(refusal(
                "you must specify at least one command for the container",
            ));
        }
        let tty = self
            .get::<String>("tty")?
            .is_some_and(|flag| !matches!(&*flag.to_lowercase(), "0" | "false"));
        Ok(Action::Exec { command, tty })
    }

    fn port(&self) -> Result<Action, ApiError> {
        Ok(Action::Forward {
            port: self
                .get("ports")?
                .ok_or_else(|| refusal("name a port in `ports`"))?,
        })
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
