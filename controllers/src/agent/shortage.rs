//! Transient I/O errors, from a shortage on the node. Nothing about a pod may be concluded from
//! them.

use std::io;
use std::time::Duration;

use nix::libc::{EAGAIN, EMFILE, ENFILE, ENOBUFS, ENOMEM};

/// The time between two tries.
pub(super) const PAUSE: Duration = Duration::from_millis(100);
const ERRORS: [i32; 5] = [EMFILE, ENFILE, ENOMEM, ENOBUFS, EAGAIN];

#[derive(Debug, thiserror::Error)]
#[error("{subject}: {cause}")]
struct ErrorWithSubject {
    subject: String,
    cause: io::Error,
}

/// Says what an error is about, in a way that [`is_shortage`] sees through.
pub(super) fn describe(subject: impl ToString, cause: io::Error) -> io::Error {
    io::Error::new(
        cause.kind(),
        ErrorWithSubject {
            subject: subject.to_string(),
            cause,
        },
    )
}

/// Whether the process or the machine is out of file descriptors, memory or processes.
pub(super) fn is_shortage(error: &io::Error) -> bool {
    match error
        .get_ref()
        .and_then(|inner| inner.downcast_ref::<ErrorWithSubject>())
    {
        Some(outer) => is_shortage(&outer.cause),
        None => error
            .raw_os_error()
            .is_some_and(|code| ERRORS.contains(&code)),
    }
}

/// Like [`is_shortage`], for an error of which only the message is left.
pub(super) fn tells_of_shortage(message: &str) -> bool {
    ERRORS
        .iter()
        .any(|code| message.ends_with(&io::Error::from_raw_os_error(*code).to_string()))
}

/// Tries again for as long as a shortage is the cause of failure.
pub(super) async fn retry_on_shortage<T>(
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    retry_forever(|| match attempt() {
        Err(error) if is_shortage(&error) => Err(error),
        result => Ok(result),
    })
    .await
}

/// Tries again after any error. It is for what no guess can replace, such as whether a process
/// runs.
pub(super) async fn retry_forever<T>(mut attempt: impl FnMut() -> io::Result<T>) -> T {
    let mut has_warned = false;
    loop {
        match attempt() {
            Ok(done) => return done,
            Err(error) if !std::mem::replace(&mut has_warned, true) => {
                tracing::warn!("will keep trying: {error}")
            }
            Err(_) => {}
        }
        tokio::time::sleep(PAUSE).await;
    }
}
