//! The stand-in for kube-apiserver.

use std::path::PathBuf;
use std::sync::Arc;

use trimtab_controller::{Cluster, Manager};
use trimtab_controlplane::rbac::Identity as Sender;
use trimtab_core::env::Task;
use trimtab_core::{Error, Kind, Result};
use trimtab_http::{
    Authority, CertificateFiles, ClientAuthority, FirstOnConnection, Identity, Listener, Probes,
    Request, Response,
};
use trimtab_operator::{Bundle, RootCa};
use trimtab_server::{
    Handler, HandlerOptions, Https, definitions, with_newer_events, with_warnings,
};
use trimtab_store::SqliteStore;
use trimtab_store::registry::Registry;

use crate::refusal::Refusal;
use crate::settings::Settings;
use crate::users::Users;
use crate::{Flags, Lifetime, etcd};

pub(crate) async fn run(
    mut flags: Flags,
    lifetime: &mut Lifetime,
    controllers: fn() -> Bundle,
) -> Result<()> {
    let host = flags
        .take("bind-address")
        .unwrap_or_else(|| "127.0.0.1".to_owned());
    let port = flags
        .take("secure-port")
        .unwrap_or_else(|| "6443".to_owned());
    let (identity, pem) = identity(&mut flags, &host, lifetime)?;
    let clients = flags
        .take("client-ca-file")
        .map(|path| ClientAuthority::read(path.as_ref()));
    let address = if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    };
    // Before all else, so that the first health check waits here and need not be repeated.
    let listener = Listener::bind(&address)
        .await?
        .trusting(clients.transpose()?);

    let controllers = || controllers().given(RootCa::of(pem));
    let (front, parts) = match start(flags, &listener, lifetime, controllers).await {
        Ok(started) => started,
        Err(error) => {
            tracing::error!("{error}");
            let refusal = Refusal::new(&error, &listener)?;
            let _listening =
                listener.serve(Some(identity), move |request| refusal.respond(request))?;
            lifetime.ended().await;
            return Ok(());
        }
    };
    let listening = listener.serve(Some(identity), move |request| front.respond(request))?;
    lifetime.ended().await;
    drop((listening, parts.manager, parts.definitions));
    parts.registry.close().await;
    Ok(())
}

/// The server's certificate, also as PEM.
fn identity(flags: &mut Flags, host: &str, lifetime: &mut Lifetime) -> Result<(Identity, String)> {
    let dir = flags.take("cert-dir").map(PathBuf::from);
    dir.iter().for_each(|dir| lifetime.uses(dir));
    let named = flags
        .take("tls-cert-file")
        .zip(flags.take("tls-private-key-file"));
    let named = named.map(|(chain, key)| (chain.into(), key.into()));
    let usual = dir.map(|dir| (dir.join("apiserver.crt"), dir.join("apiserver.key")));
    if let Some((chain, key)) = named.or(usual.filter(|(chain, _)| chain.exists())) {
        let pem = String::from_utf8(trimtab_http::read_pem(&chain)?)?;
        return Ok((Identity::Files(CertificateFiles { chain, key }), pem));
    }
    let authority = Authority::generate()?;
    let (_, names) = tokio::sync::watch::channel(["localhost", host].map(str::to_owned).into());
    let pem = authority.certificate.clone();
    Ok((Identity::Issued { authority, names }, pem))
}

struct Parts {
    registry: Registry,
    definitions: Task,
    manager: Option<Manager>,
}

async fn start(
    mut flags: Flags,
    listener: &Listener,
    lifetime: &mut Lifetime,
    controllers: impl FnOnce() -> Bundle,
) -> Result<(Front, Parts)> {
    let etcd = flags.take_list("etcd-servers").into_iter().next();
    let data_dir =
        etcd::data_dir(&etcd.ok_or_else(|| Error::new("--etcd-servers is missing"))?).await?;
    lifetime.uses(&data_dir);
    let prefix = flags
        .take("etcd-prefix")
        .unwrap_or_else(|| "/registry".to_owned());
    let folder = format!(
        "trimtab{}",
        prefix.replace(|letter: char| !letter.is_alphanumeric(), "-")
    );
    let settings = Settings::new(flags, listener.address().port())?;

    let bundle = settings.runs_controllers.then(controllers);
    let served = bundle.clone().unwrap_or_default();
    let kinds = served.stored_kinds().into_iter().map(as_upstream).collect();
    let store = SqliteStore::open_unsynced(&data_dir.join(folder))?;
    let (registry, definitions) = definitions::open(Arc::new(store), kinds).await?;
    let control_plane = trimtab_controlplane::Options {
        is_whole: true,
        transport: Some(Arc::new(Https::default())),
        local: Vec::new(),
        upstream: Some(settings.upstream),
    };
    trimtab_controlplane::start(&registry, control_plane).await;
    let manager = bundle
        .map(|bundle| bundle.manager(Cluster::new(Arc::new(registry.clone()), None)))
        .transpose()?;
    manager.iter().try_for_each(Manager::start)?;

    let options = HandlerOptions {
        servings: served.api_servings(),
        probes: Probes::default(),
        allows_all: settings.upstream.allows_all,
        issuer: settings.issuer,
        faults: settings.faults,
    };
    let warning = |flag| format!("trimtab's stand-in for kube-apiserver does not honour {flag}");
    let warnings: Arc<[String]> = settings.ignored.iter().map(warning).collect();
    warnings
        .iter()
        .for_each(|warning| tracing::warn!("{warning}"));
    let front = Front {
        handler: Handler::new(registry.clone(), options, listener.stopping())?,
        users: settings.users,
        warnings,
    };
    Ok((
        front,
        Parts {
            registry,
            definitions,
            manager,
        },
    ))
}

/// Without what only trimtab serves.
fn as_upstream(kind: Kind) -> Kind {
    let mut spec = with_newer_events(kind).spec().clone();
    let flat = spec.versions.iter().filter(|version| version.flat);
    spec.unserved
        .extend(flat.map(|version| version.api_version.clone()));
    if spec.qualified_plural == "boundpods" {
        spec.unserved.push(spec.api_version.clone());
    }
    Kind::from_spec(spec)
}

struct Front {
    handler: Handler,
    users: Users,
    warnings: Arc<[String]>,
}

impl Front {
    /// envtest discards our output, but client-go prints warnings. More than one for a connection
    /// would flood the log, and reach the tests that assert on warnings.
    fn respond(&self, mut request: Request) -> impl Future<Output = Response> + use<> {
        let warnings = request
            .extensions()
            .get()
            .map(|FirstOnConnection| self.warnings.clone());
        if let Some(user) = self.users.sender(&request) {
            request.extensions_mut().insert(Sender::from(user));
        }
        let response = self.handler.respond(request);
        async move { with_warnings(response.await, warnings.as_deref().unwrap_or_default()) }
    }
}
