use trimtab::prelude::*;

#[data]
struct Fields {
    #[field(default = 1)]
    #[serde(default)]
    twice: u8,
    #[field(required, default)]
    both: u8,
    #[field(required)]
    optional: Option<u8>,
    #[field(set, atomic)]
    merged: Vec<u8>,
    #[field(keys())]
    keyless: Vec<u8>,
    #[field(minimum = 1)]
    misspelled: u8,
}

#[data(default)]
enum Choice {
    A,
}

#[data]
union Either {
    a: u8,
}

fn main() {}
