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
#[convert(hub = Hub, lacks(scale))]
struct Old {
    image: u8,
}

fn main() {}
