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
#[convert(hub = Hub, lacks(image, scale.max, scale.max))]
struct Old {
    image: String,
    #[convert(path = image)]
    picture: String,
    #[convert(hub_lacks, path = image, with = convert::first)]
    gone: String,
}

fn main() {}
