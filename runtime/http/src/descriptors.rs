//! How many connections the process can afford.

/// Enough for the 10,000 watches that the API server allows.
#[cfg(unix)]
const WANTED: nix::libc::rlim_t = 16_384;
const MOST_RESERVED: usize = 1024;

/// Clients may not have all file descriptors: the store, the node agent and the controllers need
/// some too.
pub(super) fn most_connections() -> usize {
    let limit = raised_limit().unwrap_or(usize::MAX);
    limit - (limit / 8).min(MOST_RESERVED)
}

/// The usual soft limit of 1,024 is there for programs that call `select`, and others may raise it.
#[cfg(unix)]
fn raised_limit() -> Option<usize> {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};

    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).ok()?;
    let wanted = hard.min(WANTED);
    let is_raised = soft < wanted && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok();
    usize::try_from(if is_raised { wanted } else { soft }).ok()
}

#[cfg(not(unix))]
fn raised_limit() -> Option<usize> {
    None
}
