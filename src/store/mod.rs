//! The hash with deadlines, and the indexes over such hashes. No server and no clock: time is an argument.

mod ebuckets;
mod glob;
mod hash;
mod names;
#[allow(unsafe_code)]
mod page;
mod pages;
mod sample;
mod shape;
mod soonest;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod varint;

pub use ebuckets::Ebuckets;
pub use glob::glob_matches;
pub use hash::{BATCH, Hash, Place, Tally};
pub use names::{NameHash, NameSet};
pub use page::{Field, Mover, Page};
pub use table::Table;
pub use time::UnixMs;
pub use varint::{push_bytes, push_varint, take_bytes, take_varint};

/// Tests and fuzzing use tiny pages and buckets, so that splits and merges are frequent.
const TINY: bool = cfg!(any(test, fuzzing));
