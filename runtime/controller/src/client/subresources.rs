//! Typed calls to subresources: `exec`, `log`, `portforward`, `eviction` and `scale`.

use std::io::Cursor;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Patch, Write};
use trimtab_core::resource::{ByteStream, ExecChunk, Key, Object};

use super::Client;

/// What is held in memory of a command's output, or of a log.
const MOST_BYTES: usize = 16 << 20;
const PORT_BUFFER_BYTES: usize = 64 << 10;

/// A command for [`Client::exec`]. No shell reads it.
#[derive(Clone, Debug)]
#[must_use]
#[non_exhaustive]
pub struct Exec {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Where it runs. Empty means the pod's only container.
    pub container: String,
    /// Its standard input.
    pub stdin: Option<Vec<u8>>,
}

impl Exec {
    /// A program and its arguments.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            container: String::new(),
            stdin: None,
        }
    }

    /// Names the container, which a pod with several needs.
    pub fn container(self, name: impl Into<String>) -> Self {
        Self {
            container: name.into(),
            ..self
        }
    }

    /// Gives it input. Unlike arguments, input is in no URL and no audit log.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            stdin: Some(input.into()),
            ..self
        }
    }
}

/// How a command ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "a command that failed is no error: look at `code`, or call `text`"]
#[non_exhaustive]
pub struct ExecOutput {
    /// Its exit code.
    pub code: i32,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
}

impl ExecOutput {
    /// That of a command that succeeded, for a test's script.
    pub fn success(stdout: impl Into<Vec<u8>>) -> Self {
        Self {
            stdout: stdout.into(),
            ..Self::default()
        }
    }

    /// That of a command that failed, for a test's script.
    pub fn failure(code: i32, stderr: impl Into<Vec<u8>>) -> Self {
        Self {
            code,
            stderr: stderr.into(),
            ..Self::default()
        }
    }

    /// Its standard output, or an error with its standard error if the code is not 0.
    pub fn text(&self) -> trimtab_core::Result<String> {
        match self.code {
            0 => Ok(String::from_utf8_lossy(&self.stdout).into_owned()),
            code => Err(trimtab_core::Error::new(format!(
                "the command exited with {code}: {}",
                String::from_utf8_lossy(&self.stderr).trim()
            ))),
        }
    }
}

/// Which part of a log [`Client::logs`] gives.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Logs(Vec<(String, String)>);

impl Logs {
    /// All that the pod's only container has printed in its present run.
    pub fn all() -> Self {
        Self::default()
    }

    /// Names the container, which a pod with several needs.
    pub fn container(self, name: impl Into<String>) -> Self {
        self.with("container", name.into())
    }

    /// Only the last lines.
    pub fn tail(self, lines: u32) -> Self {
        self.with("tailLines", lines.to_string())
    }

    /// Only what is younger than this.
    pub fn since(self, age: Duration) -> Self {
        self.with(
            "sinceSeconds",
            age.as_secs().clamp(1, u32::MAX.into()).to_string(),
        )
    }

    /// That of the run before the last restart.
    pub fn previous(self) -> Self {
        self.with("previous", "true".to_owned())
    }

    fn with(mut self, name: &str, value: String) -> Self {
        self.0.retain(|(earlier, _)| earlier != name);
        self.0.push((name.to_owned(), value));
        self
    }
}

impl<K: Object> Client<K> {
    /// Runs a command in a pod, and waits for its end. Output of more than 16 MiB is an error.
    ///
    /// A controller declares it with `subresources(exec)`.
    pub async fn exec(&self, pod: impl Into<Key>, exec: Exec) -> Result<ExecOutput, ApiError> {
        let (
            key,
            Exec {
                command,
                container,
                stdin,
            },
        ) = (pod.into(), exec);
        let switches = ["stdout", "stderr"]
            .into_iter()
            .chain(stdin.is_some().then_some("stdin"));
        let query = (command.into_iter().map(|word| ("command", word)))
            .chain(switches.map(|name| (name, "true".to_owned())))
            .chain((!container.is_empty()).then_some(("container", container)))
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        let upload = stdin.map(|input| Box::pin(Cursor::new(input)) as ByteStream);
        let (mut chunks, mut output) = (
            self.stream(&key, "exec", query, upload).await?,
            ExecOutput::default(),
        );
        while output.stdout.len() + output.stderr.len() <= MOST_BYTES {
            match ExecChunk::read(&mut chunks).await {
                ExecChunk::Stdout(data) => output.stdout.extend(data),
                ExecChunk::Stderr(data) => output.stderr.extend(data),
                ExecChunk::Exit(code) => return Ok(ExecOutput { code, ..output }),
                ExecChunk::Failure(why) => {
                    return Err(ApiError::new(
                        ApiReason::Internal,
                        format!("exec in {key}: {why}"),
                    ));
                }
                _ => {}
            }
        }
        Err(too_large(
            format!("the output of a command in {key}"),
            "have it write to a file",
        ))
    }

    /// What a pod has printed. More than 16 MiB is an error.
    ///
    /// A controller declares it with `subresources(log)`.
    pub async fn logs(&self, pod: impl Into<Key>, logs: Logs) -> Result<String, ApiError> {
        let (key, mut text) = (pod.into(), Vec::new());
        let mut log = self
            .stream(&key, "log", logs.0, None)
            .await?
            .take(MOST_BYTES as u64 + 1);
        let broke = |error| {
            ApiError::new(
                ApiReason::Unavailable,
                format!("the log of {key} broke off: {error}"),
            )
        };
        if log.read_to_end(&mut text).await.map_err(broke)? > MOST_BYTES {
            return Err(too_large(format!("the log of {key}"), "ask for its `tail`"));
        }
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// A connection to a port of a pod, through the API server.
    ///
    /// A controller declares it with `subresources(portforward)`.
    pub async fn port_forward<P: Into<Key>>(
        &self,
        pod: P,
        port: u16,
    ) -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<K, P>, ApiError> {
        let (writer, upload) = tokio::io::duplex(PORT_BUFFER_BYTES);
        let query = vec![("ports".to_owned(), port.to_string())];
        let reader = self
            .stream(&pod.into(), "portforward", query, Some(Box::pin(upload)))
            .await?;
        Ok(tokio::io::join(reader, writer))
    }

    /// Deletes this pod if its disruption budget allows that, and fails with
    /// [`ApiReason::TooManyRequests`] if not. It is no error if it is gone already.
    ///
    /// A controller declares it with `subresources(eviction)`.
    pub async fn evict(&self, pod: &K) -> Result<(), ApiError> {
        let key = self.kind.scoped(&pod.key());
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": { "name": key.name(), "namespace": key.namespace() },
            "deleteOptions": { "preconditions": { "uid": Some(pod.uid()).filter(|uid| !uid.is_empty()) } },
        });
        match self.post(key, "eviction", &eviction).await {
            Err(error) if error.is(ApiReason::NotFound) => Ok(()),
            answer => answer,
        }
    }

    /// Sets the number of replicas of any kind that can be scaled.
    ///
    /// A controller declares it with `subresources(scale)`.
    pub async fn scale(&self, key: impl Into<Key>, replicas: i32) -> Result<(), ApiError> {
        self.permit("scale")?;
        let patch = Patch::Merge(json!({ "spec": { "replicas": replicas } }));
        let mut write = Write::new(
            &self.kind,
            self.kind.scoped(&key.into()),
            Action::Patch(patch),
        );
        write.subresource = Some("scale".to_owned());
        self.submit(write).await.map(drop)
    }

    async fn stream(
        &self,
        key: &Key,
        subresource: &'static str,
        query: Vec<(String, String)>,
        upload: Option<ByteStream>,
    ) -> ApiResult<ByteStream> {
        self.permit(subresource)?;
        self.cluster
            .open_stream(
                &self.kind,
                self.kind.scoped(key),
                subresource,
                query,
                upload,
            )
            .await
    }
}

fn too_large(what: String, advice: &str) -> ApiError {
    ApiError::new(
        ApiReason::TooLarge,
        format!("{what} is larger than 16 MiB; {advice}"),
    )
}
