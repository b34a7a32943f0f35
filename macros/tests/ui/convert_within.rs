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
#[convert(hub = Hub, within(scale), lacks(image, scale.min, scale.max))]
struct Untyped {
}

#[derive(Convert)]
#[convert(hub = Hub, within(scale: Scale), lacks(image, scale))]
struct Needless {
}

fn main() {}
