//! An index of names by time, in buckets that cover time ranges and split when full.
//!
//! ```text
//! bucket: | time - start | name length | name | time - start | name length | name | ...
//! ```
//!
//! The numbers are varints, and the entries are in order of time. Ranges are cut by time and then by the hash of the
//! name, so that a million names with one time still fall into small buckets.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;

use smallvec::SmallVec;

use super::{NameHash, TINY, UnixMs, push_varint, take_bytes, take_varint};

/// A bucket splits once it has more bytes than this.
const BUCKET_BYTES: usize = if TINY { 24 } else { 512 };

type Rank = (UnixMs, NameHash);

struct Entry<'a> {
    time: UnixMs,
    name: &'a [u8],
    bytes: Range<usize>,
}

fn entries(start: UnixMs, bucket: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let mut rest = bucket;
    iter::from_fn(move || {
        let from = bucket.len() - rest.len();
        let time = UnixMs(start.0 + take_varint(&mut rest)?);
        let name = take_bytes(&mut rest)?;
        Some(Entry { time, name, bytes: from..bucket.len() - rest.len() })
    })
}

fn insert_entry(bucket: &mut Vec<u8>, at: usize, offset: u64, name: &[u8]) {
    let mut head = SmallVec::<u8, 16>::new();
    push_varint(&mut head, offset);
    push_varint(&mut head, name.len() as u64);
    let (old_len, len) = (bucket.len(), head.len() + name.len());
    bucket.reserve_exact(len);
    bucket.resize(old_len + len, 0);
    bucket.copy_within(at..old_len, at + len);
    bucket[at..][..head.len()].copy_from_slice(&head);
    bucket[at + head.len()..][..name.len()].copy_from_slice(name);
}

/// A multiset of (time, name).
#[derive(Default)]
pub struct Ebuckets {
    /// Each bucket holds the ranks from its key up to the next key. None is empty.
    buckets: BTreeMap<Rank, Vec<u8>>,
    len: usize,
}

impl Ebuckets {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The first time in the index, or [`UnixMs::NEVER`].
    pub fn earliest(&self) -> UnixMs {
        let first = self.buckets.first_key_value().and_then(|(start, bucket)| entries(start.0, bucket).next());
        first.map_or(UnixMs::NEVER, |entry| entry.time)
    }

    pub fn insert(&mut self, time: UnixMs, name: &[u8]) {
        let rank = (time, NameHash::of(name));
        self.len += 1;
        let (start, bucket) = match self.buckets.range_mut(..=rank).next_back() {
            Some((&start, bucket)) => (start, bucket),
            // A minute early, so that falling times do not get a bucket each.
            None => {
                let start = (UnixMs(rank.0.0.saturating_sub(60_000)), NameHash::default());
                (start, self.buckets.entry(start).or_default())
            }
        };
        let later = entries(start.0, bucket).find(|entry| entry.time > rank.0);
        let at = later.map_or(bucket.len(), |entry| entry.bytes.start);
        insert_entry(bucket, at, rank.0.since(start.0), name);
        if bucket.len() > BUCKET_BYTES {
            self.split(start);
        }
    }

    fn split(&mut self, start: Rank) {
        let Some(bucket) = self.buckets.get(&start) else { return };
        let mut ranked: Vec<_> = entries(start.0, bucket).map(|e| ((e.time, NameHash::of(e.name)), e.name)).collect();
        ranked.sort_unstable();
        let middle = ranked[ranked.len() / 2].0;
        let (low, high) = ranked.split_at(ranked.partition_point(|&(rank, _)| rank < middle));
        if low.is_empty() {
            return;
        }
        let pack = |start: Rank, part: &[(Rank, &[u8])]| {
            let mut packed = Vec::with_capacity(bucket.len());
            for &((time, _), name) in part {
                let end = packed.len();
                insert_entry(&mut packed, end, time.since(start.0), name);
            }
            packed.shrink_to_fit();
            (start, packed)
        };
        let halves = [pack(start, low), pack(middle, high)];
        self.buckets.extend(halves);
    }

    /// Removes one entry for `name` at `time`, if there is one.
    pub fn remove(&mut self, time: UnixMs, name: &[u8]) {
        let Some((&start, bucket)) = self.buckets.range_mut(..=(time, NameHash::of(name))).next_back() else { return };
        let Some(entry) = entries(start.0, bucket).find(|entry| entry.time == time && entry.name == name) else {
            return;
        };
        self.len -= 1;
        if cut(bucket, entry.bytes) {
            self.buckets.remove(&start);
        }
    }

    /// Removes the first entry, and gives what `take` makes of its name.
    pub fn pop<T>(&mut self, take: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let mut first = self.buckets.first_entry()?;
        let entry = entries(first.key().0, first.get()).next()?;
        let (taken, bytes) = (take(entry.name), entry.bytes);
        self.len -= 1;
        if cut(first.get_mut(), bytes) {
            first.remove();
        }
        Some(taken)
    }

    #[cfg(test)]
    pub fn validate(&self) {
        let mut len = 0;
        for (&start, bucket) in &self.buckets {
            assert_eq!(entries(start.0, bucket).last().map(|entry| entry.bytes.end), Some(bucket.len()));
            assert!(entries(start.0, bucket).map(|entry| entry.time).is_sorted());
            for entry in entries(start.0, bucket) {
                let home = self.buckets.range(..=(entry.time, NameHash::of(entry.name))).next_back();
                assert_eq!(home.map(|(&start, _)| start), Some(start));
                len += 1;
            }
        }
        assert_eq!(len, self.len);
    }
}

/// Cuts an entry out of a bucket, and says whether that emptied it.
fn cut(bucket: &mut Vec<u8>, bytes: Range<usize>) -> bool {
    bucket.drain(bytes);
    if !bucket.is_empty() && bucket.len() * 3 < bucket.capacity() {
        bucket.shrink_to_fit();
    }
    bucket.is_empty()
}
