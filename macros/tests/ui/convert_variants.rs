use trimtab::prelude::*;

#[data]
enum Phase {
    Pending,
    Running,
}

#[derive(Convert)]
#[convert(hub = Phase, within(a: Phase), lacks(Running.a))]
enum Old {
    Pair(u8, u8),
    #[convert(path = a.b)]
    Deep,
    #[convert(path = Pending, with = convert::first)]
    Empty,
}

#[derive(Convert)]
#[convert(hub = Phase)]
enum MissesAVariant {
    Pending,
}

fn main() {}
