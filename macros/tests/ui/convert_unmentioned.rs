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
#[convert(hub = Hub)]
struct MissesAField {
    image: String,
}

#[derive(Convert)]
#[convert(hub = Hub, within(scale: Scale), lacks(image))]
struct MissesANestedField {
    #[convert(path = scale.min)]
    replicas: u32,
}

#[derive(Convert)]
#[convert(hub = Hub, lacks(image, scale))]
struct HasAnExtraField {
    extra: u8,
}

#[derive(Convert)]
#[convert(hub = Hub, one_way)]
struct Projection {
    image: String,
}

fn main() {}
