use super::*;

type Declined = Arc<Mutex<Vec<String>>>;

fn builder() -> (OffersBuilder<u32>, Declined) {
    let declined = Declined::default();
    let log = declined.clone();
    (
        Offers::builder(move |id, _| log.lock().push(id.to_owned())).only(|cores| *cores > 0),
        declined,
    )
}

fn with(ids: &[&str]) -> (Offers<u32>, Declined) {
    let (builder, declined) = builder();
    let offers = builder.start();
    ids.iter().for_each(|id| offers.add(*id, &id[..1], 1));
    (offers, declined)
}

async fn pass(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

fn live(offers: &Offers<u32>) -> Vec<String> {
    let mut ids = Vec::new();
    offers.walk(|offer, _| {
        ids.push(offer.id().to_owned());
        ControlFlow::<()>::Continue(())
    });
    ids
}

#[tokio::test(start_paused = true)]
async fn an_incompatible_offer_is_declined_at_once_and_an_unclaimed_one_when_it_expires() {
    let (offers, declined) = with(&[]);
    offers.add("empty", "a", 0);
    offers.add("good", "a", 2);
    pass(4.9).await;
    assert_eq!(
        (live(&offers), declined.lock().clone()),
        (vec!["good".into()], vec!["empty".into()])
    );
    pass(0.2).await;
    offers.delete("good");
    assert_eq!(*declined.lock(), ["empty", "good"]);
}

#[tokio::test]
async fn one_of_many_threads_acquires_and_a_release_frees_it_again() {
    let offers = builder().0.ttl(Duration::MAX).start();
    offers.add("a", "a", 1);
    let offer = offers.get("a").unwrap();
    let takers = [(); 8]
        .map(|()| offer.clone())
        .map(|offer| std::thread::spawn(move || offer.acquire()));
    assert_eq!(
        takers
            .map(|taker| taker.join().unwrap())
            .iter()
            .filter(|won| **won)
            .count(),
        1
    );
    offer.release();
    assert!(offer.acquire());
}

#[tokio::test(start_paused = true)]
async fn a_claimed_offer_is_declined_two_lifetimes_after_its_end_only_if_it_was_released() {
    let (offers, declined) = with(&["kept", "released"]);
    let [kept, released] = ["kept", "released"].map(|id| offers.get(id).unwrap());
    assert!(kept.acquire() && released.acquire());
    pass(6.0).await;
    released.release();
    pass(8.9).await;
    assert!(declined.lock().is_empty());
    pass(200.0).await;
    assert_eq!(*declined.lock(), ["released"]);
}

#[tokio::test(start_paused = true)]
async fn an_ended_offer_lingers_without_details_unless_lingering_is_off() {
    let (offers, _) = with(&["a"]);
    offers.delete("a");
    pass(119.0).await;
    let marker = offers.get("a").unwrap();
    assert!(marker.details().is_none() && !marker.acquire() && live(&offers).is_empty());
    pass(2.0).await;
    assert!(offers.get("a").is_none());

    let offers = builder().0.linger(Duration::ZERO).start();
    offers.add("a", "a", 1);
    offers.delete("a");
    assert!(offers.get("a").is_none());
}

#[tokio::test(start_paused = true)]
async fn an_earlier_deadline_that_is_added_during_a_wait_goes_first() {
    let (offers, declined) = with(&["a"]);
    pass(6.0).await;
    offers.add("b", "b", 1);
    pass(5.1).await;
    assert_eq!(*declined.lock(), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn invalidating_ends_one_a_hosts_or_all_and_declines_none() {
    let (offers, declined) = with(&["a1", "a2", "b1", "b2", "c1"]);
    assert_eq!(
        offers
            .walk(|offer, _| ControlFlow::Break(offer.id().to_owned()))
            .as_deref(),
        Some("a1")
    );
    offers.invalidate("b1");
    offers.invalidate_host("a");
    assert_eq!(live(&offers), ["b2", "c1"]);
    offers.invalidate_all();
    assert!(live(&offers).is_empty());
    pass(60.0).await;
    assert!(declined.lock().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_listener_fires_for_a_match_gives_way_to_its_namesake_and_is_dropped_after_twelve_misses()
{
    let (offers, _) = with(&["small"]);
    let (start, replaced) = (Instant::now(), offers.listen("pod", |_| true));
    let (big, never) = (
        offers.listen("pod", |cores| *cores > 4),
        offers.listen("other", |_| false),
    );
    assert!(replaced.await.is_none());
    pass(2.5).await;
    offers.add("big", "b", 8);
    assert_eq!(
        (big.await.unwrap().id(), start.elapsed().as_secs()),
        ("big", 3)
    );
    assert_eq!(
        (never.await.is_none(), start.elapsed().as_secs()),
        (true, 12)
    );
}
