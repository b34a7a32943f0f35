use trimtab::prelude::*;

#[data]
struct Hub {
    image: String,
    scale: Scale,
}

#[data]
struct Scale {
    min: u32,
    max: u32,
}

#[derive(Convert)]
struct Hubless {
    image: String,
}

#[derive(Convert)]
#[convert(hub = Hub)]
struct Tuple(String);

#[derive(Convert)]
#[convert(hub = Hub)]
struct Generic<T> {
    image: T,
}

fn main() {}
