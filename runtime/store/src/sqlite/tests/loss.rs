//! Files that are sound in themselves, but lack writes.

use std::path::Path;

use super::*;

const LOG: &str = "store.db-wal";
const MARK: &str = "store.db-revision";

/// What a kill would leave of a store that is open.
fn copy(dir: &TempDir) -> TempDir {
    let copy = TempDir::new().unwrap();
    for name in [FILE_NAME, LOG, MARK]
        .into_iter()
        .filter(|name| dir.path().join(name).exists())
    {
        fs::copy(dir.path().join(name), copy.path().join(name)).unwrap();
    }
    copy
}

/// A store of 220 entries that was killed, and its file as it was with 200.
async fn killed() -> (TempDir, Vec<u8>) {
    let dir = filled().await;
    let (older, store) = (
        fs::read(dir.path().join(FILE_NAME)).unwrap(),
        dir.open().await,
    );
    for number in 0..20 {
        commit(
            &*store,
            swap(&format!("b/{number}"), ABSENT, Some(&[b'y'; 500])),
        )
        .await;
    }
    (copy(&dir), older)
}

async fn count(dir: &TempDir) -> usize {
    let read = SqliteStore::read(dir.path()).unwrap().entries.len();
    assert_eq!(
        dir.open().await.snapshot().await.unwrap().entries.len(),
        read
    );
    read
}

fn cut(file: &Path, percent: u64) {
    let file = fs::File::options().write(true).open(file).unwrap();
    file.set_len(file.metadata().unwrap().len() * percent / 100)
        .unwrap();
}

/// For a start and for an export, and again after each.
async fn assert_refused(dir: &TempDir, says: &str) {
    let contents =
        || [FILE_NAME, LOG, MARK].map(|name| fs::read(dir.path().join(name)).unwrap_or_default());
    let before = contents();
    for _ in 0..2 {
        for message in [
            SqliteStore::read(dir.path()).unwrap_err().to_string(),
            failure(dir).await,
        ] {
            assert!(
                message.contains(says) && message.contains("`import`"),
                "{message}"
            );
        }
    }
    assert!(contents() == before, "a refusal changed the files");
}

#[tokio::test]
async fn a_log_that_is_gone_or_cut_is_refused_until_the_loss_is_accepted() {
    for percent in [None, Some(0), Some(50), Some(99)] {
        let (dir, _) = killed().await;
        let log = dir.path().join(LOG);
        percent.map_or_else(
            || fs::remove_file(&log).unwrap(),
            |percent| cut(&log, percent),
        );
        assert_refused(&dir, "writes up to 220 were acknowledged").await;
        fs::remove_file(dir.path().join(MARK)).unwrap();
        assert!((200..220).contains(&count(&dir).await));
    }
}

#[tokio::test]
async fn a_file_that_is_empty_or_gone_is_refused_and_can_be_put_back() {
    for (has_mark, says) in [
        (true, "is empty"),
        (true, "is missing"),
        (false, "is empty"),
        (false, "is missing"),
    ] {
        let (dir, _) = killed().await;
        let file = dir.path().join(FILE_NAME);
        let sound = fs::read(&file).unwrap();
        if says == "is empty" {
            fs::write(&file, "")
        } else {
            fs::remove_file(&file)
        }
        .unwrap();
        if !has_mark {
            fs::remove_file(dir.path().join(MARK)).unwrap();
        }
        assert_refused(&dir, says).await;
        fs::write(&file, sound).unwrap();
        assert_eq!(count(&dir).await, 220);
    }
}

#[tokio::test]
async fn an_older_file_is_refused() {
    let (dir, older) = killed().await;
    assert_eq!(count(&dir).await, 220);
    fs::write(dir.path().join(FILE_NAME), older).unwrap();
    assert_refused(&dir, "ends at revision 200").await;
}

#[tokio::test]
async fn an_older_entry_under_the_newest_revision_is_refused() {
    let (dir, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    for (dir, kept) in [(&dir, "b"), (&other, "a")] {
        let store = dir.open().await;
        let written = [
            commit(&*store, swap("a", ABSENT, Some(b""))).await,
            commit(&*store, swap("b", ABSENT, Some(b""))).await,
        ];
        commit(
            &*store,
            if kept == "b" {
                swap("a", written[0], None)
            } else {
                swap("b", written[1], None)
            },
        )
        .await;
    }
    fs::copy(other.path().join(FILE_NAME), dir.path().join(FILE_NAME)).unwrap();
    assert_refused(&dir, "does not hold the entries").await;
}

#[tokio::test]
async fn a_mark_that_a_power_cut_left_behind_or_torn_refuses_nothing_and_is_mended() {
    let behind = fs::read(filled().await.path().join(MARK)).unwrap();
    let mut torn = behind.clone();
    torn[0] = b'1';
    for mark in [behind, torn, Vec::new(), vec![0; 4096]] {
        let (dir, older) = killed().await;
        fs::write(dir.path().join(MARK), mark).unwrap();
        assert_eq!(count(&dir).await, 220);
        fs::write(dir.path().join(FILE_NAME), older).unwrap();
        assert_refused(&dir, "ends at revision 200").await;
    }
}

#[tokio::test]
async fn a_creation_that_was_cut_short_at_any_step_goes_on() {
    for steps in 1..=4 {
        let dir = TempDir::new().unwrap();
        let file = dir.path().join(FILE_NAME);
        fs::write(dir.path().join(MARK), "").unwrap();
        if steps >= 2 {
            crate::sqlite::Watermark::read(&file)
                .unwrap()
                .begin_store()
                .unwrap();
        }
        if steps >= 3 {
            fs::write(&file, "").unwrap();
        }
        if steps >= 4 {
            rusqlite::Connection::open(&file)
                .unwrap()
                .execute_batch("PRAGMA journal_mode = WAL")
                .unwrap();
        }
        assert_eq!(
            commit(&*dir.open().await, swap("a", ABSENT, Some(b""))).await,
            1
        );
    }
}

#[tokio::test]
async fn an_import_takes_the_place_of_a_file_that_was_moved_away() {
    let (dir, _) = killed().await;
    fs::remove_file(dir.path().join(FILE_NAME)).unwrap();
    let refusal = SqliteStore::open_for_import(dir.path())
        .err()
        .unwrap()
        .to_string();
    assert!(
        refusal.contains("is missing, but writes up to revision"),
        "{refusal}"
    );
    fs::remove_file(dir.path().join("store.db-wal")).unwrap();
    commit(
        &SqliteStore::open_for_import(dir.path()).unwrap(),
        swap("a", ABSENT, Some(b"")),
    )
    .await;
    assert_eq!(count(&dir).await, 1);
}
