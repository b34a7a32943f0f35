//! The stand-in for etcd. It stores nothing itself, and tells the API server where to.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use trimtab_core::{Error, Result};
use trimtab_http::{JSON, Listener, Request, TEXT, answer};

use crate::{Flags, Lifetime};

const DATA_DIR: &str = "/trimtab/data-dir";

pub(crate) async fn run(mut flags: Flags, lifetime: &mut Lifetime) -> Result<()> {
    let dir = std::path::absolute(
        flags
            .take("data-dir")
            .unwrap_or_else(|| "default.etcd".to_owned()),
    )?;
    lifetime.uses(&dir);
    let urls = flags.take_list("listen-client-urls");
    let address = address(urls.first().map_or("http://localhost:2379", String::as_str))?;
    let listener = Listener::bind(&address).await?;
    let _listening = listener.serve(None, move |request: Request| {
        std::future::ready(match request.uri().path() {
            "/health" => answer(200, JSON, r#"{"health":"true","reason":""}"#),
            DATA_DIR => answer(200, TEXT, dir.as_os_str().as_bytes().to_vec()),
            _ => answer(
                404,
                TEXT,
                "trimtab's stand-in for etcd serves only /health\n",
            ),
        })
    })?;
    lifetime.ended().await;
    Ok(())
}

/// The `--data-dir` of the stand-in at a URL.
pub(crate) async fn data_dir(url: &str) -> Result<PathBuf> {
    let asked = trimtab_http::get(&address(url)?, DATA_DIR, "").await;
    match asked.map_err(|error| error.context(format!("cannot reach --etcd-servers={url}")))? {
        (200, path) => Ok(OsString::from_vec(path.into()).into()),
        _ => Err(Error::new(format!(
            "--etcd-servers={url} is not trimtab's stand-in; take etcd from the directory of `trimtab envtest` too"
        ))),
    }
}

fn address(url: &str) -> Result<String> {
    let uri = url
        .parse::<http::Uri>()
        .ok()
        .filter(|uri| uri.scheme_str() == Some("http"));
    let address = uri.and_then(|uri| Some(uri.authority()?.to_string()));
    address.ok_or_else(|| Error::new(format!("{url:?} is no URL for etcd: give http://HOST:PORT")))
}
