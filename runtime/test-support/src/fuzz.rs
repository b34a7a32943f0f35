//! Mutation fuzzing: a fixed set of cases in the test suite, and fresh ones for as long as it is
//! asked to.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

/// Runs `case` with the first `count` seeds. It returns whether its input was accepted, which some
/// must be.
///
/// `TRIMTAB_FUZZ_SECONDS` runs fresh seeds for that long instead, and `TRIMTAB_FUZZ_SEED` runs one.
pub fn cases(count: u64, case: impl Fn(&mut Rng) -> bool) {
    let setting = |name| {
        std::env::var(name)
            .ok()
            .map(|text: String| text.parse::<u64>().expect(name))
    };
    let run = |seed| {
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed))));
        outcome.unwrap_or_else(|_| panic!("repeat this with TRIMTAB_FUZZ_SEED={seed}"))
    };
    if let Some(seed) = setting("TRIMTAB_FUZZ_SEED") {
        run(seed);
        return;
    }
    let seeds: Box<dyn Iterator<Item = u64>> = match setting("TRIMTAB_FUZZ_SECONDS") {
        Some(seconds) => {
            let end = Instant::now() + Duration::from_secs(seconds);
            Box::new(
                std::iter::repeat_with(|| fastrand::u64(..))
                    .take_while(move |_| Instant::now() < end),
            )
        }
        None => Box::new(0..count),
    };
    let (tried, accepted) = seeds.fold((0, 0), |(tried, accepted), seed| {
        (tried + 1, accepted + u64::from(run(seed)))
    });
    println!("{accepted} of {tried} inputs were accepted");
    assert!(
        (tried / 50..tried).contains(&accepted),
        "the inputs are too alike"
    );
}

/// One of `samples` after a few edits, which may insert `pieces` and parts of any sample.
pub fn bytes(rng: &mut Rng, samples: &[impl AsRef<[u8]>], pieces: &[&str]) -> Vec<u8> {
    let sample = |rng: &mut Rng| samples[rng.usize(..samples.len())].as_ref();
    let span = |rng: &mut Rng, length: usize| {
        let (start, longest) = (rng.usize(..=length), 1 << rng.u8(..6));
        start..length.min(start + rng.usize(..=longest))
    };
    let mut input = sample(rng).to_vec();
    let most = 1 << rng.u8(..4);
    for _ in 0..rng.usize(1..=most) {
        let (place, donor) = (span(rng, input.len()), sample(rng));
        let (place, new) = match rng.u8(..8) {
            0 => (place, Vec::new()),
            1 => (
                place.start..input.len().min(place.start + 1),
                vec![rng.u8(..)],
            ),
            2 => (place, donor[span(rng, donor.len())].to_vec()),
            3 => (place.clone(), input[place].repeat(rng.usize(2..40))),
            4 => (place, pieces[rng.usize(..pieces.len())].into()),
            _ => (
                place.start..place.start,
                pieces[rng.usize(..pieces.len())].into(),
            ),
        };
        input.splice(place, new);
    }
    input
}

/// The same, as text.
pub fn text(rng: &mut Rng, samples: &[&str], pieces: &[&str]) -> String {
    String::from_utf8_lossy(&bytes(rng, samples, pieces)).into_owned()
}
