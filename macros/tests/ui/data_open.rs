use trimtab::prelude::*;

#[data(open)]
enum Shape {
    Circle(u32),
}

#[data(open)]
#[serde(rename_all = "lowercase")]
enum Colour {
    Red,
}

#[data]
struct Status {
    #[field(message_required)]
    notes: Vec<String>,
}

fn main() {}
