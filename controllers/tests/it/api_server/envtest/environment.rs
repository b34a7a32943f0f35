//! Starts `etcd` and `kube-apiserver` the way that envtest does.

use std::path::{Path, PathBuf};
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, RootCertStore};
use tempfile::TempDir;

use super::super::{Client, TRIMTAB};
use crate::support::{Process, free_port, have, http_get};

pub type Authority = CertifiedIssuer<'static, KeyPair>;

pub struct Environment {
    pub api_server: Process,
    _etcd: Process,
    pub port: u16,
    pub authority: Authority,
    _folder: TempDir,
}

pub fn authority() -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "tests");
    CertifiedIssuer::self_signed(
        params,
        KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(),
    )
    .unwrap()
}

pub fn assets(folder: &Path) -> PathBuf {
    let output = Command::new(TRIMTAB)
        .args(["envtest", "an asset's folder"])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// Writes the certificates, and gives the flags of etcd and of the API server.
pub fn prepare(folder: &Path, authority: &Authority, [etcd, port]: [u16; 2]) -> [Vec<String>; 2] {
    let [data, certs] = ["1", "2"].map(|end| folder.join(format!("k8s_test_framework_{end}")));
    [&data, &certs]
        .iter()
        .for_each(|dir| std::fs::create_dir(dir).unwrap());
    let (key, signer) = (KeyPair::generate().unwrap(), self::authority());
    let serving = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, authority)
        .unwrap();
    for (name, pem) in [
        ("apiserver.crt", serving.pem()),
        ("apiserver.key", key.serialize_pem()),
        ("clients.crt", authority.pem()),
        ("sa.crt", signer.pem()),
        ("sa.key", signer.key().serialize_pem()),
    ] {
        std::fs::write(certs.join(name), pem).unwrap();
    }
    let (data, certs, url) = (
        data.display(),
        certs.display(),
        format!("http://127.0.0.1:{etcd}"),
    );
    [
        format!("--data-dir={data} --listen-client-urls={url} --advertise-client-urls={url} --listen-peer-urls=http://127.0.0.1:{}", free_port()),
        format!(
            "--allow-privileged=true --authorization-mode=RBAC --bind-address=127.0.0.1 --cert-dir={certs} \
             --client-ca-file={certs}/clients.crt --disable-admission-plugins=ServiceAccount --etcd-servers={url} \
             --secure-port={port} --service-account-issuer=https://127.0.0.1:{port}/ --service-account-key-file={certs}/sa.crt \
             --service-account-signing-key-file={certs}/sa.key --service-cluster-ip-range=10.0.0.0/24"
        ),
    ]
    .map(|flags| flags.split(' ').map(str::to_owned).collect())
}

impl Environment {
    /// A flag takes the place of the usual one of its name. A word without hyphens sets a variable.
    pub fn ours(words: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self::start(&assets(folder.path()), folder, words)
    }

    pub fn real(words: &[&str]) -> Option<Self> {
        have(&["etcd", "kube-apiserver"])
            .then(|| Self::start(Path::new(""), tempfile::tempdir().unwrap(), words))
    }

    fn start(assets: &Path, folder: TempDir, words: &[&str]) -> Self {
        let (authority, ports) = (authority(), [free_port(), free_port()]);
        let [etcd_flags, mut flags] = prepare(folder.path(), &authority, ports);
        let mut etcd = Process::start(
            assets.join("etcd"),
            &etcd_flags,
            &folder.path().join("etcd.log"),
        );
        etcd.wait_until("etcd is healthy", || http_get(ports[0], "/health"));
        let (added, variables): (Vec<&str>, Vec<&str>) =
            words.iter().partition(|word| word.starts_with('-'));
        flags.retain(|flag| {
            added
                .iter()
                .all(|own| own.split('=').next() != flag.split('=').next())
        });
        let program = assets.join("kube-apiserver");
        let usual = flags.iter().map(String::as_str).collect();
        let arguments = [variables, vec![program.to_str().unwrap()], usual, added].concat();
        let api_server = Process::start("env", &arguments, &folder.path().join("api.log"));
        let mut started = Self {
            api_server,
            _etcd: etcd,
            port: ports[1],
            authority,
            _folder: folder,
        };
        started.until_ready();
        started
    }

    pub fn until_ready(&mut self) {
        let admin = self.admin();
        self.api_server.wait_until("it listens", || {
            std::net::TcpStream::connect(&admin.address).ok()
        });
        for path in ["/healthz", "/api/v1/namespaces/default"] {
            self.api_server.wait_until(path, || {
                (admin.send(&format!("GET {path}"), &[], b"").code == 200).then_some(())
            });
        }
    }

    pub fn admin(&self) -> Client {
        self.client(Some((&self.authority, "admin", "system:masters")))
    }

    /// With a certificate by that authority, for that user and group.
    #[allow(deprecated, reason = "it uses ring, as the server does")]
    pub fn client(&self, user: Option<(&Authority, &str, &str)>) -> Client {
        let mut roots = RootCertStore::empty();
        roots.add(self.authority.der().clone()).unwrap();
        let builder = ClientConfig::builder().with_root_certificates(roots);
        let tls = match user {
            None => builder.with_no_client_auth(),
            Some((authority, name, group)) => {
                let (mut params, key) =
                    (CertificateParams::default(), KeyPair::generate().unwrap());
                params.distinguished_name.push(DnType::CommonName, name);
                params
                    .distinguished_name
                    .push(DnType::OrganizationName, group);
                let chain = vec![params.signed_by(&key, authority).unwrap().der().clone()];
                builder
                    .with_client_auth_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))
                    .unwrap()
            }
        };
        Client {
            address: format!("127.0.0.1:{}", self.port),
            token: None,
            tls: tls.into(),
        }
    }
}
