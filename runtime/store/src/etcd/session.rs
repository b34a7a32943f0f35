//! A connection to one member.

use std::time::Duration;

use bytes::Bytes;
use etcd_client::{
    Client, GetOptions, GetResponse, KvClient, ResponseHeader, WatchOptions, WatchStream,
};
use tokio::sync::SetOnce;
use trimtab_core::backend::Revision;

use super::fault::Fault;
use super::{BARRIER, EtcdOptions, HEAD};
use crate::{ABSENT, Entry, Path, Snapshot};

/// About how large a page of a snapshot is.
const PAGE_BYTES: usize = 8 << 20;

pub(super) struct Session {
    client: Client,
    prefix: String,
    patience: Duration,
    /// Set by the first who finds the member useless. Every call on it then ends.
    ended: SetOnce<Fault>,
}

/// The key that every commit writes. No two commits have one stamp, so it stands for all the
/// history before it.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Head {
    pub(super) revision: Revision,
    pub(super) stamp: Bytes,
}

/// A snapshot, and where a watch goes on from it.
pub(super) struct Listing {
    pub(super) snapshot: Snapshot,
    pub(super) head: Head,
    pub(super) barrier: Revision,
    /// etcd's own revision, which keys outside the prefix advance too.
    pub(super) position: Revision,
}

pub(super) fn revision_of(header: Option<&ResponseHeader>) -> Revision {
    header.map_or(ABSENT, |header| header.revision().cast_unsigned())
}

/// The revision of the one key that was asked for.
pub(super) fn found_revision(response: &GetResponse) -> Revision {
    response
        .kvs()
        .first()
        .map_or(ABSENT, |found| found.mod_revision().cast_unsigned())
}

pub(super) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late = |_| Err(Fault::Lost(format!("no answer within {limit:?}")));
    tokio::time::timeout(limit, call).await.unwrap_or_else(late)
}

impl Session {
    /// Connects to a member that is part of a quorum.
    pub(super) async fn open(url: &str, options: &EtcdOptions) -> Result<Self, Fault> {
        let open = async {
            let client = Client::connect([url], Some(options.for_client())).await?;
            let prefix = format!("{}/", options.prefix.trim_end_matches('/'));
            let session = Self {
                client,
                prefix,
                patience: options.patience,
                ended: SetOnce::new(),
            };
            session.read_head(None).await?;
            Ok(session)
        };
        // Checking a password is slow on purpose.
        within(
            if options.login.is_some() {
                options.silence * 2
            } else {
                options.silence
            },
            open,
        )
        .await
    }

    pub(super) fn key(&self, path: &str) -> String {
        [&self.prefix, path].concat()
    }

    pub(super) fn path(&self, key: &[u8]) -> Path {
        String::from_utf8_lossy(key.strip_prefix(self.prefix.as_bytes()).unwrap_or(key)).into()
    }

    pub(super) fn end(&self, cause: Fault) {
        let _ = self.ended.set(cause);
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.initialized()
    }

    pub(super) async fn ending(&self) -> Fault {
        self.ended.wait().await.clone()
    }

    /// Makes a call, and ends the session if its answer is lost.
    pub(super) async fn call<T, F>(&self, call: impl FnOnce(KvClient) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        let call = call(
            self.client
                .kv_client()
                .max_decoding_message_size(usize::MAX),
        );
        let answer = tokio::select! {
            biased;
            cause = self.ending() => Err(Fault::Lost(cause.to_string())),
            answer = within(self.patience, async { Ok(call.await?) }) => answer,
        };
        if let Err(lost @ Fault::Lost(_)) = &answer {
            self.end(lost.clone());
        }
        answer
    }

    async fn get(&self, key: Vec<u8>, options: GetOptions) -> Result<GetResponse, Fault> {
        self.call(|mut kv| async move { kv.get(key, Some(options)).await })
            .await
    }

    /// A linearizable read of the head, as it is or was at a revision. It also gives etcd's present
    /// revision.
    pub(super) async fn read_head(&self, at: Option<Revision>) -> Result<(Head, Revision), Fault> {
        let options = GetOptions::new().with_revision(at.map_or(0, Revision::cast_signed));
        let response = self.get(self.key(HEAD).into(), options).await?;
        let stamp = response
            .kvs()
            .first()
            .map(|found| Bytes::copy_from_slice(found.value()))
            .unwrap_or_default();
        Ok((
            Head {
                revision: found_revision(&response),
                stamp,
            },
            revision_of(response.header()),
        ))
    }

    pub(super) async fn read_revision(&self, path: &str) -> Result<Revision, Fault> {
        Ok(found_revision(
            &self
                .get(self.key(path).into(), GetOptions::new().with_keys_only())
                .await?,
        ))
    }

    /// Reads everything under the prefix, in pages of one revision.
    pub(super) async fn list(&self) -> Result<Listing, Fault> {
        let mut listing = Listing {
            snapshot: Snapshot::default(),
            head: Head::default(),
            barrier: ABSENT,
            position: ABSENT,
        };
        // `0` is the character after `/`.
        let end = format!("{}0", self.prefix.trim_end_matches('/'));
        let (mut start, mut limit) = (self.prefix.clone().into_bytes(), 16);
        loop {
            let options = GetOptions::new()
                .with_range(end.as_str())
                .with_revision(listing.position.cast_signed());
            let mut page = self
                .get(start.clone(), options.with_limit(limit as i64))
                .await?;
            if listing.position == ABSENT {
                listing.position = revision_of(page.header());
            }
            let bytes: usize = page.kvs().iter().map(|found| found.value().len()).sum();
            limit = (limit * PAGE_BYTES / bytes.max(1)).clamp(4, (limit * 4).min(10_000));
            start = page
                .kvs()
                .last()
                .map_or(start, |last| [last.key(), b"\0"].concat());
            for found in page.take_kvs() {
                let (path, revision) =
                    (self.path(found.key()), found.mod_revision().cast_unsigned());
                listing.add(Entry {
                    path,
                    revision,
                    value: Bytes::from(found.into_key_value().1),
                });
            }
            if !page.more() {
                return Ok(listing);
            }
        }
    }

    pub(super) async fn watch(&self, after: Revision) -> Result<WatchStream, Fault> {
        let mut client = self
            .client
            .watch_client()
            .max_decoding_message_size(usize::MAX);
        let options = WatchOptions::new()
            .with_prefix()
            .with_start_revision(after.cast_signed() + 1);
        Ok(client.watch(self.prefix.as_str(), Some(options)).await?)
    }
}

impl Listing {
    fn add(&mut self, entry: Entry) {
        self.snapshot.revision = self.snapshot.revision.max(entry.revision);
        match &*entry.path {
            HEAD => {
                self.head = Head {
                    revision: entry.revision,
                    stamp: entry.value,
                }
            }
            BARRIER => self.barrier = entry.revision,
            _ => self.snapshot.entries.push(entry),
        }
    }
}
