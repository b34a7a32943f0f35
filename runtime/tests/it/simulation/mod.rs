//! The simulator finds planted bugs, passes their mended twins, and replays.

mod planted;
mod replay;
