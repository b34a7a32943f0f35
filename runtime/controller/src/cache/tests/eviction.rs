//! A cache on a store that has more objects than it keeps decoded.

use super::*;
use crate::cache::Informers;
use crate::cache::indexer::RECENT;

#[tokio::test(start_paused = true)]
async fn an_evicted_object_is_there_for_every_reader_and_handler() -> Result<()> {
    let cluster = Cluster::new(Arc::new(Registry::in_memory(kinds())?), None);
    let (cache, _task) = Informer::<Note>::start(&cluster, Note::kind(), Filter::default());
    cache.until_listed().await;
    let (client, mut made) = (cluster.client::<Note>(), Vec::new());
    for number in 0..RECENT + 300 {
        let mut note = note(&format!("note-{number:04}"));
        note.metadata
            .annotations
            .insert("text".into(), "x".repeat(500));
        let note = client.create(&note).await?;
        made.push((note.metadata.clone(), Arc::downgrade(&note)));
    }
    let resident = || made.iter().filter(|(_, it)| it.strong_count() > 0).count();
    assert_eq!(resident(), RECENT);

    let heard = Arc::<Mutex<Vec<_>>>::default();
    let log = heard.clone();
    let _subscription = cache.subscribe(move |notification| {
        let change = notification.change.unwrap();
        let metadata = |note: &Arc<Note>| note.metadata.clone();
        log.lock()
            .push((change.before().map(metadata), change.after().map(metadata)));
    });
    let added = made.iter().map(|(it, _)| (None, Some(it.clone())));
    assert!(std::mem::take(&mut *heard.lock()).into_iter().eq(added));

    let all = Informers::new(Note::kind(), vec![cache.clone()]);
    let marked = || all.by(|note: &Note| note.label("marked").map(str::to_owned), "");
    assert!(marked().is_empty());
    let stored = |number: usize| Note {
        metadata: made[number].0.clone(),
    };
    let edited = client.update(&stored(200), mark).await?;
    client.delete(&stored(201)).await?;
    assert_eq!(
        *heard.lock(),
        [
            (Some(stored(200).metadata), Some(edited.metadata.clone())),
            (Some(stored(201).metadata), None)
        ]
    );
    assert_eq!(marked()[0].metadata, edited.metadata);

    let key = stored(202).key();
    assert_eq!(cache.get(&key).unwrap().metadata, stored(202).metadata);
    assert!(Arc::ptr_eq(
        &cache.get(&key).unwrap(),
        &cache.get(&key).unwrap()
    ));
    assert_eq!(cache.list(None).len(), made.len() - 1);
    Ok(())
}
