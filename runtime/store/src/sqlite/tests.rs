mod loss;

use std::fs;
use std::sync::Arc;

use futures::future::join_all;
use tempfile::TempDir;
use trimtab_core::backend::ApiReason;

use super::{Database, FILE_NAME, SqliteStore, Writer, acquire};
use crate::tests::{Recorder, Site, commit, suite, swap};
use crate::{ABSENT, Store};

impl Site for TempDir {
    async fn create() -> Option<Self> {
        Some(Self::new().unwrap())
    }

    async fn open(&self) -> Arc<dyn Store> {
        Arc::new(SqliteStore::open(self.path()).unwrap())
    }
}

suite!(TempDir);

/// Why the store cannot be opened and read.
async fn failure(dir: &TempDir) -> String {
    let read = async { SqliteStore::open(dir.path())?.snapshot().await };
    read.await.expect_err("the store was read").to_string()
}

async fn filled() -> TempDir {
    let dir = TempDir::new().unwrap();
    let store = dir.open().await;
    join_all((0..200).map(|number| {
        commit(
            &*store,
            swap(&format!("a/{number}"), ABSENT, Some(&[b'x'; 500])),
        )
    }))
    .await;
    dir
}

#[tokio::test]
async fn a_directory_in_use_is_refused_but_can_be_read() {
    let dir = filled().await;
    let store = dir.open().await;
    assert!(
        failure(&dir)
            .await
            .contains(&format!("is in use by process {}", std::process::id()))
    );
    assert_eq!(SqliteStore::read(dir.path()).unwrap().entries.len(), 200);
    store.close().await;
    assert!(
        store
            .commit(swap("b", ABSENT, Some(b"")))
            .await
            .unwrap_err()
            .is(ApiReason::Unavailable)
    );
    dir.open().await;
}

#[tokio::test]
async fn damage_of_any_sort_is_reported_and_left_as_it_is() {
    let dir = filled().await;
    let file = dir.path().join(FILE_NAME);
    let sound = fs::read(&file).unwrap();
    let in_a_value = sound
        .windows(500)
        .rposition(|bytes| bytes == [b'x'; 500])
        .unwrap()
        + 250;
    type Damage<'a> = &'a dyn Fn(&mut Vec<u8>);
    let damages: [Damage; 4] = [
        &|bytes| bytes[..16].fill(1),
        &|bytes| bytes.truncate(sound.len() / 2),
        &|bytes| bytes[8192 * 5..8192 * 6].fill(0),
        &|bytes| bytes[in_a_value] = b'y',
    ];
    for damage in damages {
        let mut bytes = sound.clone();
        damage(&mut bytes);
        fs::write(&file, &bytes).unwrap();
        let message = failure(&dir).await;
        assert!(
            message.contains("store.db is corrupt") && message.contains("restore"),
            "{message}"
        );
        assert!(fs::read(&file).unwrap() == bytes);
    }
}

#[tokio::test]
async fn a_newer_or_foreign_database_is_refused() {
    for (change, expected) in [
        ("user_version = 2", "newer release"),
        ("application_id = 5", "another program's"),
    ] {
        let dir = filled().await;
        let connection = rusqlite::Connection::open(dir.path().join(FILE_NAME)).unwrap();
        connection
            .execute_batch(&format!("PRAGMA {change}"))
            .unwrap();
        assert!(failure(&dir).await.contains(expected));
    }
}

#[tokio::test]
async fn a_full_disk_refuses_the_write_and_loses_nothing() {
    let dir = TempDir::new().unwrap();
    let database = Database::open(&dir.path().join(FILE_NAME)).unwrap();
    database
        .connection
        .execute_batch("PRAGMA max_page_count = 20")
        .unwrap();
    let store = SqliteStore::start(Writer::new(database, acquire(dir.path()).unwrap())).unwrap();
    let seen = Recorder::on(&store).await;
    let first = commit(&store, swap("a", ABSENT, Some(b"1"))).await;

    let mut too_much = swap("a", first, None);
    too_much.swap("b".into(), ABSENT, Some(vec![0; 500_000].into()));
    let error = store.commit(too_much).await.unwrap_err();
    assert!(
        error.is(ApiReason::Unavailable) && error.to_string().contains("once the disk has room"),
        "{error}"
    );

    assert_eq!(
        commit(&store, swap("a", first, Some(b"2"))).await,
        first + 1
    );
    drop(store);
    assert_eq!(
        Recorder::on(&*dir.open().await).await.contents(),
        seen.contents()
    );
}

#[tokio::test]
async fn churn_leaves_the_file_flat() {
    let (dir, mut sizes) = (TempDir::new().unwrap(), Vec::new());
    for round in 0..4 {
        let store = dir.open().await;
        let churn = (0..500).map(async |number| {
            let (path, mut revision) = (format!("pods/{round}-{number}"), ABSENT);
            for value in [Some(&[1; 900][..]), Some(&[2; 1100]), None] {
                revision = commit(&*store, swap(&path, revision, value)).await;
            }
        });
        join_all(churn).await;
        drop(store);
        sizes.push(fs::metadata(dir.path().join(FILE_NAME)).unwrap().len());
    }
    // One round writes a megabyte, and at most that is alive at once.
    assert!(sizes.iter().all(|size| *size < 1_300_000), "{sizes:?}");
}
