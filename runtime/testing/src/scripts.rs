//! What a test's pods answer to `exec`, `logs` and `port_forward`.
//!
//! They refuse what a cluster would: a pod that does not run, and a container that it lacks.

use std::io::Cursor;
use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncReadExt, DuplexStream};
use trimtab_api::Pod;
use trimtab_controller::{Exec, ExecOutput};
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::resource::{ByteStream, ExecChunk, Key, Resource, Serving, StreamRequest};
use trimtab_operator::Bundle;

const PORT_BUFFER_BYTES: usize = 64 << 10;

/// Answers [`Client::exec`](trimtab_controller::Client::exec) in pods that run. Add it with `App::with`.
///
/// ```
/// use trimtab::{App, ExecOutput, testing::script_exec};
///
/// let app = App::new("test").with(script_exec(|pod, exec| match exec.command[0].as_str() {
///     "pg_isready" if pod.name() == "db-0" => ExecOutput::success("accepting connections"),
///     _ => ExecOutput::failure(2, "no response"),
/// }));
/// ```
pub fn script_exec(answer: impl Fn(&Key, &Exec) -> ExecOutput + Send + Sync + 'static) -> Bundle {
    let answer = Arc::new(answer);
    serving("exec", move |mut request| {
        let answer = answer.clone();
        async move {
            check_running(&request)?;
            let mut exec = Exec::new(values(&request, "command")).container(container(&request)?);
            if exec.command.is_empty() {
                return Err(bad_request(
                    "you must specify at least one command for the container",
                ));
            }
            if let Some(upload) = &mut request.upload {
                upload
                    .read_to_end(exec.stdin.insert(Vec::new()))
                    .await
                    .map_err(bad_request)?;
            }
            let output = answer(&request.key, &exec);
            let chunks = [
                ExecChunk::Stdout(output.stdout),
                ExecChunk::Stderr(output.stderr),
                ExecChunk::Exit(output.code),
            ];
            Ok(Box::pin(Cursor::new(chunks.map(|chunk| chunk.encode()).concat())) as ByteStream)
        }
    })
}

/// Answers [`Client::logs`](trimtab_controller::Client::logs), given the pod and the container. A `tail` is cut
/// from the answer.
pub fn script_logs(answer: impl Fn(&Key, &str) -> String + Send + Sync + 'static) -> Bundle {
    serving("log", move |request| {
        std::future::ready(container(&request).map(|container| {
            let text = answer(&request.key, &container);
            let lines = Vec::from_iter(text.split_inclusive('\n'));
            let tail = values(&request, "tailLines")
                .find_map(|count| count.parse().ok())
                .unwrap_or(usize::MAX);
            Box::pin(Cursor::new(
                lines[lines.len().saturating_sub(tail)..].concat(),
            )) as ByteStream
        }))
    })
}

/// Answers [`Client::port_forward`](trimtab_controller::Client::port_forward) to pods that run: `serve` gets the
/// pod, the port and the pod's end of each connection.
pub fn script_ports<F>(
    serve: impl Fn(Key, u16, DuplexStream) -> F + Send + Sync + 'static,
) -> Bundle
where
    F: Future<Output: Send> + Send + 'static,
{
    serving("portforward", move |request| {
        std::future::ready(check_running(&request).and_then(|()| {
            let port = values(&request, "ports")
                .find_map(|port| port.parse().ok())
                .ok_or_else(|| bad_request("name a port"))?;
            let (ours, theirs) = tokio::io::duplex(PORT_BUFFER_BYTES);
            let (answer, mut to_pod) = tokio::io::split(ours);
            let mut upload = request
                .upload
                .unwrap_or_else(|| Box::pin(tokio::io::empty()));
            let forward = async move {
                let _ = tokio::io::copy(&mut upload, &mut to_pod).await;
                tokio::io::AsyncWriteExt::shutdown(&mut to_pod).await
            };
            let serving = serve(request.key, port, theirs);
            // Each ends with its side of the connection.
            tokio::spawn(async move { drop(futures::future::join(serving, forward).await) });
            Ok(Box::pin(answer) as ByteStream)
        }))
    })
}

fn serving<F>(
    subresource: &'static str,
    open: impl Fn(StreamRequest) -> F + Send + Sync + 'static,
) -> Bundle
where
    F: Future<Output = ApiResult<ByteStream>> + Send + 'static,
{
    Bundle::new().serving(Serving::of(Pod::kind()).stream(subresource, open))
}

fn values<'a>(request: &'a StreamRequest, name: &'a str) -> impl Iterator<Item = &'a str> {
    request
        .query
        .iter()
        .filter(move |(key, _)| key == name)
        .map(|(_, value)| value.as_str())
}

fn check_running(request: &StreamRequest) -> ApiResult<()> {
    match request.object["status"]["phase"] == "Running" {
        true => Ok(()),
        false => Err(bad_request(format!(
            "the pod {} is not running; simulated nodes would run it",
            request.key
        ))),
    }
}

fn container(request: &StreamRequest) -> ApiResult<String> {
    let names = |list: &str| {
        Vec::from_iter(
            request.object["spec"][list]
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| &it["name"])
                .filter_map(Value::as_str),
        )
    };
    let (main, init) = (names("containers"), names("initContainers"));
    match (values(request, "container").next(), &main[..]) {
        (Some(asked), _) if main.contains(&asked) || init.contains(&asked) => Ok(asked.to_owned()),
        (None, [only]) => Ok((*only).to_owned()),
        _ => Err(bad_request(format!(
            "a container name must be specified for pod {}, choose one of: {main:?}",
            request.key.name()
        ))),
    }
}
