//! Stand-ins for the `etcd` and `kube-apiserver` that controller-runtime's envtest starts.
//!
//! Both are links to one program, which tells by the name that it was started under which to be.

#![cfg(unix)]
#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the trimtab binary uses these items"
)]

mod api_server;
mod assets;
mod etcd;
mod flags;
mod lifetime;
mod refusal;
mod settings;
mod users;

use std::path::Path;
use std::process::ExitCode;

pub use assets::bundle;
use trimtab_core::Result;
use trimtab_operator::Bundle;

use self::flags::Flags;
use self::lifetime::Lifetime;

const ETCD: &str = "etcd";
const API_SERVER: &str = "kube-apiserver";

/// Runs the stand-in whose name this process has, if it has one. `controllers` are those that a
/// suite may ask for.
pub fn main(controllers: fn() -> Bundle) -> Option<ExitCode> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let program = words.next()?;
    let name = Path::new(&program).file_name()?;
    let name = [ETCD, API_SERVER].into_iter().find(|own| name == *own)?;
    Some(match run(name, Flags::parse(words), controllers) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{name} (trimtab): {error}");
            ExitCode::FAILURE
        }
    })
}

fn run(name: &str, mut flags: Flags, controllers: fn() -> Bundle) -> Result<()> {
    // envtest passes a flag such as --insecure-port if a line of the help starts with it.
    if flags.has("help") || flags.has("h") {
        println!("trimtab's stand-in for {name}. It takes the flags that envtest passes.");
        return Ok(());
    }
    if flags.take("version").is_some() {
        println!("{name} (trimtab {})", env!("CARGO_PKG_VERSION"));
        return Ok(());
    }
    tracing_subscriber::fmt()
        .with_ansi(false)
        .with_writer(std::io::stderr)
        .init();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()?;
    let ended = runtime.block_on(async {
        let mut lifetime = Lifetime::new()?;
        let ended = match name {
            ETCD => etcd::run(flags, &mut lifetime).await,
            _ => api_server::run(flags, &mut lifetime, controllers).await,
        };
        lifetime.clean_up();
        ended
    });
    runtime.shutdown_background();
    ended
}
