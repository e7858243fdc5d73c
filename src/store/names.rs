//! The keyed hash of a name, and a counted set of names that keeps only their fingerprints.

use std::hash::{BuildHasher, RandomState};

use lazy_static::lazy_static;
use siphasher::sip::SipHasher13;

use super::page::{prefetch, size_class};

lazy_static! {
    /// Keyed anew in each process, so that chosen names cannot pile into one page.
    static ref HASHER: SipHasher13 = if super::TINY {
        SipHasher13::new()
    } else {
        let random = RandomState::new();
        SipHasher13::new_with_keys(random.hash_one(0), random.hash_one(1))
    };
}

/// The hash of a field's or a key's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NameHash(pub(super) u64);

impl NameHash {
    #[inline]
    pub fn of(name: &[u8]) -> Self {
        Self(HASHER.hash(name))
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    /// The top byte; page numbers and fingerprints come from the bottom.
    pub(super) fn tag(self) -> u8 {
        (self.0 >> 56) as u8
    }

    /// Never [`EMPTY`].
    fn fingerprint(self) -> u32 {
        (self.0 as u32).max(1)
    }
}

const EMPTY: u32 = 0;

/// A multiset of names. It may claim a name that it lacks, and never denies one that it holds.
///
/// There is one table per tag, so that a rehash touches 1/256 of the set.
#[derive(Default)]
pub struct NameSet {
    shards: Vec<Shard>,
}

/// Fingerprints under linear probing. The filter looks here for every hash command, and a table with separate control
/// bytes would cost it a second cache miss.
#[derive(Default)]
struct Shard {
    slots: Box<[u32]>,
    len: usize,
}

impl Shard {
    #[inline]
    fn home(&self, print: u32) -> usize {
        ((u64::from(print) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }

    /// The first slot that holds `wanted`, from the home of `print` up to the first empty one.
    #[inline]
    fn probe(&self, print: u32, wanted: u32) -> Option<usize> {
        let mut slot = self.home(print);
        while ![wanted, EMPTY].contains(self.slots.get(slot)?) {
            slot = self.after(slot);
        }
        (self.slots[slot] == wanted).then_some(slot)
    }

    fn place(&mut self, print: u32) {
        if let Some(slot) = self.probe(print, EMPTY) {
            self.slots[slot] = print;
        }
    }

    /// Keeps the table from a quarter to four fifths full.
    fn fit(&mut self, len: usize) {
        self.len = len;
        if len * 5 > self.slots.len() * 4 || len * 4 + 4 < self.slots.len() {
            let slots = vec![EMPTY; size_class(len * 6) / size_of::<u32>()];
            let old = std::mem::replace(&mut self.slots, slots.into());
            old.into_iter().filter(|&print| print != EMPTY).for_each(|print| self.place(print));
        }
    }

    /// Empties a slot, and moves back the entries that a probe would no longer reach.
    fn vacate(&mut self, mut gap: usize) {
        let mut slot = self.after(gap);
        while self.slots[slot] != EMPTY {
            let distance = |from: usize| if from <= slot { slot - from } else { slot + self.slots.len() - from };
            if distance(self.home(self.slots[slot])) >= distance(gap) {
                self.slots[gap] = self.slots[slot];
                gap = slot;
            }
            slot = self.after(slot);
        }
        self.slots[gap] = EMPTY;
    }
}

impl NameSet {
    pub fn insert(&mut self, name: NameHash) {
        self.shards.resize_with(256, Shard::default);
        let shard = &mut self.shards[usize::from(name.tag())];
        shard.fit(shard.len + 1);
        shard.place(name.fingerprint());
    }

    pub fn remove(&mut self, name: NameHash) {
        if let Some(shard) = self.shards.get_mut(usize::from(name.tag()))
            && let Some(slot) = shard.probe(name.fingerprint(), name.fingerprint())
        {
            shard.vacate(slot);
            shard.fit(shard.len - 1);
        }
    }

    #[inline]
    pub fn may_contain(&self, name: NameHash) -> bool {
        let print = name.fingerprint();
        self.shards.get(usize::from(name.tag())).is_some_and(|shard| shard.probe(print, print).is_some())
    }

    /// Starts to load what a lookup of the name will need.
    pub fn prefetch(&self, name: NameHash) {
        if let Some(shard) = self.shards.get(usize::from(name.tag())) {
            prefetch(shard.slots.as_ptr().wrapping_add(shard.home(name.fingerprint())), 1);
        }
    }
}
