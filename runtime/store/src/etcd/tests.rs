use std::sync::Arc;
use std::time::Duration;

use etcd_client::{Client, Permission};
use futures::future::{join, join_all};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use trimtab_core::backend::ApiReason;
use trimtab_test_support::{Etcd, Proxy};

use super::{EtcdOptions, EtcdStore};
use crate::tests::{Recorder, Site, commit, suite, swap};
use crate::{ABSENT, Follower, Store, TxnResult};

/// With room for a loaded machine.
fn options(urls: Vec<String>) -> EtcdOptions {
    EtcdOptions {
        patience: Duration::from_secs(120),
        ..EtcdOptions::new(urls)
    }
}

fn start(size: usize, flags: &[&str]) -> Option<Etcd> {
    Etcd::cluster(
        size,
        &[
            flags,
            &["--heartbeat-interval=50", "--election-timeout=500"],
        ]
        .concat(),
    )
}

impl Site for Etcd {
    async fn create() -> Option<Self> {
        start(1, &[])
    }

    async fn open(&self) -> Arc<dyn Store> {
        Arc::new(EtcdStore::new(options(self.urls())).unwrap())
    }
}

suite!(Etcd);

async fn followed(options: EtcdOptions) -> (EtcdStore, Arc<Recorder>) {
    let store = EtcdStore::new(options).unwrap();
    let recorder = Recorder::on(&store).await;
    (store, recorder)
}

async fn refusal(options: EtcdOptions) -> String {
    let recorder: Arc<dyn Follower> = Arc::new(Recorder::default());
    let open = async {
        EtcdStore::new(options)?
            .follow(Arc::downgrade(&recorder))
            .await
    };
    open.await.expect_err("etcd was used").to_string()
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll)
        .await
        .expect("the condition never held");
}

async fn client(etcd: &Etcd) -> Client {
    Client::connect(etcd.urls(), None).await.unwrap()
}

/// How often a key was written since it was created.
async fn writes(client: &mut Client, key: &str) -> i64 {
    client
        .get(key, None)
        .await
        .unwrap()
        .kvs()
        .first()
        .map_or(0, |found| found.version())
}

#[tokio::test]
async fn replicas_catch_up_with_each_other_and_see_nothing_outside_their_prefix() {
    let Some(etcd) = start(1, &[]) else { return };
    let under = |prefix: &str| {
        followed(EtcdOptions {
            prefix: prefix.into(),
            ..options(etcd.urls())
        })
    };
    let (one, two, neighbour) = (under("/a").await, under("/a/").await, under("/a0").await);
    let mut revision = ABSENT;
    for round in 0..20 {
        revision = commit(&one.0, swap("key", revision, Some(&[round]))).await;
        commit(
            &neighbour.0,
            swap(&format!("other/{round}"), ABSENT, Some(b"")),
        )
        .await;
        two.0.catch_up().await.unwrap();
        assert_eq!(
            two.1.contents(),
            [("key".to_owned(), (revision, vec![round].into()))].into()
        );
    }
    assert_eq!(writes(&mut client(&etcd).await, "/a/key").await, 20);
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_is_found_and_not_made_twice() {
    let Some(etcd) = start(1, &[]) else { return };
    let (proxy, mut direct) = (Proxy::to(etcd.ports[0]), client(&etcd).await);
    let (store, seen) = followed(options(vec![proxy.url(), etcd.url()])).await;
    commit(&store, swap("first", ABSENT, Some(b""))).await;
    proxy.hold(false, true);
    // With the key gone again, sending the create once more would succeed.
    let undo = async {
        until(async || writes(&mut direct, "/registry/a").await == 1).await;
        direct
            .delete("/registry/a", None)
            .await
            .unwrap()
            .header()
            .unwrap()
            .revision()
    };
    let (created, deleted) = join(commit(&store, swap("a", ABSENT, Some(b"1"))), undo).await;
    assert!(created < deleted.cast_unsigned());
    until(async || !seen.contents().contains_key("a")).await;
}

#[tokio::test]
async fn a_request_that_was_given_up_cannot_land_later() {
    let Some(etcd) = start(1, &[]) else { return };
    let proxy = Proxy::to(etcd.ports[0]);
    let (store, _seen) = followed(options(vec![proxy.url(), etcd.url()])).await;
    let old_barrier = store.link.read(|progress| progress.barrier);
    proxy.hold(true, false);
    let created = commit(&store, swap("a", ABSENT, Some(b"1"))).await;
    commit(&store, swap("a", created, None)).await;

    // The first request, as it would arrive now.
    let session = store.link.session(store.link.deadline()).await.unwrap();
    let stamp = store.link.tickets.issue(1).stamp;
    super::commit::send(&session, &swap("a", ABSENT, Some(b"1")), old_barrier, stamp)
        .await
        .unwrap();
    assert_eq!(writes(&mut client(&etcd).await, "/registry/a").await, 0);
}

#[tokio::test]
async fn a_killed_frozen_or_silent_member_is_noticed_and_nothing_is_missed() {
    let Some(mut etcd) = start(1, &[]) else {
        return;
    };
    let proxy = Proxy::to(etcd.ports[0]);
    let quick = EtcdOptions {
        silence: Duration::from_millis(800),
        ..options(vec![proxy.url()])
    };
    let ((store, seen), (writer, written)) =
        (followed(quick).await, followed(options(etcd.urls())).await);
    for fault in ["kill", "freeze", "silence"] {
        match fault {
            "kill" => etcd.members[0].kill(),
            "freeze" => etcd.members[0].signal("STOP"),
            _ => proxy.hold(true, true),
        }
        let began = std::time::Instant::now();
        until(async || {
            store
                .trouble()
                .is_some_and(|error| error.to_string().contains(&proxy.url()))
        })
        .await;
        assert!(
            began.elapsed() < Duration::from_secs(20),
            "{fault} took {:?} to notice",
            began.elapsed()
        );
        match fault {
            "kill" => etcd.members[0].restart(),
            _ => etcd.members[0].signal("CONT"),
        }
        commit(&writer, swap(fault, ABSENT, Some(b""))).await;
        proxy.hold(false, false);
        until(async || store.trouble().is_none() && seen.contents() == written.contents()).await;
    }
    assert_eq!(seen.0.lock().resets, 1);
}

#[tokio::test]
async fn a_follower_that_missed_compacted_commits_starts_over() {
    let Some(etcd) = start(1, &[]) else { return };
    let (proxy, mut direct) = (Proxy::to(etcd.ports[0]), client(&etcd).await);
    let (store, seen) = followed(options(vec![proxy.url()])).await;
    let (writer, written) = followed(options(etcd.urls())).await;
    // With one commit missed, the compaction is at the very revision of the delete.
    for missed in [1, 2] {
        let mut revision = commit(&writer, swap("a", ABSENT, Some(b""))).await;
        store.catch_up().await.unwrap();
        proxy.hold(true, true);
        proxy.cut();
        for step in 1..=missed {
            revision = commit(
                &writer,
                swap("a", revision, (step < missed).then_some(b"1")),
            )
            .await;
        }
        direct
            .compact(
                revision.cast_signed(),
                Some(etcd_client::CompactionOptions::new().with_physical()),
            )
            .await
            .unwrap();
        proxy.hold(false, false);
        store.catch_up().await.unwrap();
        assert_eq!(seen.contents(), written.contents());
    }
}

#[tokio::test]
async fn history_is_compacted() {
    let Some(etcd) = start(1, &[]) else { return };
    let (store, _seen) = followed(EtcdOptions {
        history: Some(Duration::ZERO),
        ..options(etcd.urls())
    })
    .await;
    let first = commit(&store, swap("a", ABSENT, Some(b""))).await;
    commit(&store, swap("a", first, None)).await;
    let (mut direct, then) = (
        client(&etcd).await,
        etcd_client::GetOptions::new().with_revision(first.cast_signed()),
    );
    until(async || {
        direct
            .get("/registry/a", Some(then.clone()))
            .await
            .is_err_and(|it| it.to_string().contains("compacted"))
    })
    .await;
}

#[tokio::test]
async fn a_store_starts_past_a_bumped_revision() {
    let Some(etcd) = start(1, &[]) else { return };
    commit(
        &followed(options(etcd.urls())).await.0,
        swap("a", ABSENT, Some(b"")),
    )
    .await;
    let mut direct = client(&etcd).await;
    let bumped = direct
        .put("other", "", None)
        .await
        .unwrap()
        .header()
        .unwrap()
        .revision();
    direct.compact(bumped, None).await.unwrap();
    let (_store, seen) = followed(options(etcd.urls())).await;
    assert!(seen.0.lock().revision > bumped.cast_unsigned());
    assert_eq!(seen.contents().len(), 1);
}

/// The etcd that the tests run lets every user compact, so the refusal is made here.
#[test]
fn only_a_refusal_to_compact_is_counted() {
    let store = EtcdStore::new(options(vec!["http://127.0.0.1:1".into()])).unwrap();
    store.link.note_failed_compaction(&super::Fault::Compacted);
    store.link.note_failed_compaction(&super::Fault::Refused(
        "etcdserver: permission denied".into(),
    ));
    assert_eq!(store.refused_compactions(), Some(1));
}

#[tokio::test]
async fn writes_go_on_exactly_once_while_members_die() {
    let Some(mut etcd) = start(3, &[]) else {
        return;
    };
    let (store, seen) = followed(options(etcd.urls())).await;
    let count = async |writer: u8| {
        let mut revision = ABSENT;
        for step in 0..40 {
            revision = commit(&store, swap(&format!("w{writer}"), revision, Some(&[step]))).await;
        }
    };
    let kill = async {
        until(async || {
            seen.contents()
                .get("w0")
                .is_some_and(|(_, step)| step[0] >= 1)
        })
        .await;
        etcd.members[0].kill();
    };
    join(join_all((0..16).map(count)), kill).await;
    let mut survivor = Client::connect(&etcd.urls()[1..], None).await.unwrap();
    for writer in 0..16 {
        assert_eq!(
            writes(&mut survivor, &format!("/registry/w{writer}")).await,
            40
        );
    }
}

#[tokio::test]
async fn an_exhausted_quota_is_named_and_each_answer_is_true() {
    let Some(etcd) = start(1, &["--quota-backend-bytes=1000000"]) else {
        return;
    };
    let (store, seen) = followed(options(etcd.urls())).await;
    let mut stored = 0;
    let error = loop {
        match store
            .commit(swap(&format!("a/{stored}"), ABSENT, Some(&[0; 200_000])))
            .await
        {
            Ok(txn_result) => assert!(matches!(txn_result, TxnResult::Committed(_))),
            Err(error) => break error,
        }
        stored += 1;
    };
    assert!(
        error.is(ApiReason::Unavailable) && error.to_string().contains("quota is used up"),
        "{error}"
    );
    assert_eq!(
        (
            seen.contents().len(),
            store.snapshot().await.unwrap().entries.len()
        ),
        (stored, stored)
    );
}

#[tokio::test]
async fn an_empty_etcd_is_not_taken_for_the_old_one() {
    let (Some(old), Some(restored)) = (start(1, &[]), start(1, &[])) else {
        return;
    };
    let (store, _seen) = followed(options(vec![old.url(), restored.url()])).await;
    commit(&store, swap("a", ABSENT, Some(b""))).await;
    drop(old);
    until(async || {
        store
            .trouble()
            .is_some_and(|error| error.to_string().contains("has gone back"))
    })
    .await;
}

#[tokio::test]
async fn a_password_is_used_and_a_wrong_one_is_named() {
    let Some(etcd) = start(1, &["--bcrypt-cost=4"]) else {
        return;
    };
    let mut admin = client(&etcd).await;
    for name in ["root", "trimtab"] {
        admin.user_add(name, "secret", None).await.unwrap();
        admin.role_add(name).await.unwrap();
        admin.user_grant_role(name, name).await.unwrap();
    }
    admin
        .role_grant_permission(
            "trimtab",
            Permission::read_write("/registry/").with_prefix(),
        )
        .await
        .unwrap();
    admin.auth_enable().await.unwrap();

    let login = |password: &str| EtcdOptions {
        login: Some(("trimtab".into(), password.into())),
        ..options(etcd.urls())
    };
    let (store, _seen) = followed(login("secret")).await;
    commit(&store, swap("a", ABSENT, Some(b""))).await;
    assert!(
        refusal(login("wrong"))
            .await
            .contains("invalid user ID or password")
    );
    assert!(
        refusal(EtcdOptions {
            prefix: "/other".into(),
            ..login("secret")
        })
        .await
        .contains("permission denied")
    );
}

#[tokio::test]
async fn tls_checks_both_sides() {
    let authority = |name: &str| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    };
    let (ours, key) = (authority("ours"), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &ours)
        .unwrap()
        .pem();
    let dir = tempfile::TempDir::new().unwrap();
    let files = [
        ("trusted-ca-file", ours.pem()),
        ("cert-file", certificate.clone()),
        ("key-file", key.serialize_pem()),
    ];
    let flags = files.map(|(flag, pem)| {
        std::fs::write(dir.path().join(flag), pem).unwrap();
        format!("--{flag}={}", dir.path().join(flag).display())
    });
    let Some(etcd) = start(1, &[&flags[0], &flags[1], &flags[2], "--client-cert-auth"]) else {
        return;
    };

    let identity = Some((certificate.into_bytes(), key.serialize_pem().into_bytes()));
    let right = EtcdOptions {
        authority: Some(ours.pem().into()),
        identity,
        ..options(etcd.urls())
    };
    let (store, _seen) = followed(right.clone()).await;
    commit(&store, swap("a", ABSENT, Some(b""))).await;
    let distrusted = refusal(EtcdOptions {
        authority: Some(authority("other").pem().into()),
        ..right.clone()
    })
    .await;
    assert!(
        distrusted.contains("invalid peer certificate"),
        "{distrusted}"
    );
    let anonymous = EtcdOptions {
        identity: None,
        patience: Duration::from_secs(1),
        ..right
    };
    assert!(refusal(anonymous).await.contains("cannot use etcd"));
}

#[test]
fn settings_that_cannot_work_are_refused_before_any_connection() {
    let cases = [
        ("127.0.0.1:1", None, "write it like"),
        ("https://127.0.0.1:1", None, "--etcd-ca"),
        ("http://127.0.0.1:1", Some(Vec::new()), "not an https URL"),
        ("http://me:secret@127.0.0.1:1", None, "--etcd-user"),
    ];
    for (url, authority, expected) in cases {
        let message = EtcdOptions {
            authority,
            ..options(vec![url.into()])
        }
        .check()
        .unwrap_err()
        .to_string();
        assert!(
            message.contains(expected) && !message.contains("secret"),
            "{message}"
        );
    }
}
