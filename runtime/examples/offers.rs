//! Hosts offer their free cores for a moment. Each job claims an offer that is large enough, and
//! the rest go back.

use std::ops::ControlFlow;
use std::time::Duration;

use trimtab::offers::Offers;

struct Cores(u32);

async fn place(offers: &Offers<Cores>, job: &str, need: u32) {
    loop {
        let claimed = offers.walk(|offer, cores| match cores.0 >= need && offer.acquire() {
            true => ControlFlow::Break(offer.clone()),
            false => ControlFlow::Continue(()),
        });
        if let Some(offer) = claimed {
            offers.invalidate(offer.id());
            return println!("{job} runs on {}", offer.host());
        }
        println!("{job} waits for {need} cores");
        if offers
            .listen(job, move |cores| cores.0 >= need)
            .await
            .is_none()
        {
            return println!("{job} gives up");
        }
    }
}

#[tokio::main]
async fn main() {
    let decline = |id: &str, cores: &Cores| println!("{id} goes back with {} cores", cores.0);
    let offers = Offers::builder(decline)
        .only(|cores| cores.0 > 0)
        .ttl(Duration::from_secs(2))
        .start();
    offers.add("offer-1", "full", Cores(0));
    offers.add("offer-2", "small", Cores(1));
    offers.add("offer-3", "medium", Cores(4));
    let late_host = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        offers.add("offer-4", "large", Cores(16));
        tokio::time::sleep(Duration::from_secs(2)).await;
    };
    tokio::join!(biased; place(&offers, "web", 2), place(&offers, "database", 8), late_host);
}
