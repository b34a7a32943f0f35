use trimtab::admission::{Admission, Operation, Review, Verdict};
use trimtab::prelude::*;
use trimtab_api::{Container, Pod};

use super::{children::LABEL, database::Database};

pub fn admission() -> Admission<Pod> {
    Admission::mutating("exporter.example.com", inject)
        .on([Operation::Create])
        .labels(LABEL)
        .reads::<Database>()
}

async fn inject(mut review: Review<Pod>) -> Result<Verdict> {
    let name = review.object.label(LABEL).unwrap_or_default();
    let key = review.object.key().sibling(name);
    let db = review.client::<Database>()?.get(key).await?;
    let containers = &mut review.object.spec.containers;
    if let Some(image) = db.and_then(|db| db.spec.exporter.clone())
        && let [server] = &containers[..]
    {
        let mut exporter = Container::new("exporter", image).with_port(9187);
        (exporter.env, exporter.env_from) = (server.env.clone(), server.env_from.clone());
        containers.push(exporter.with_env("DATA_SOURCE_NAME", "sslmode=disable"));
    }
    Ok(review.allow())
}
