//! The keyed hash of a name, and a counted set of names that keeps only their fingerprints.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;
use lazy_static::lazy_static;
use siphasher::sip::SipHasher13;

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

    /// The top byte; page numbers and fingerprints come from the bottom.
    pub(super) fn tag(self) -> u8 {
        (self.0 >> 56) as u8
    }

    fn fingerprint(self) -> u32 {
        self.0 as u32
    }
}

/// A multiset of names. It may claim a name that it lacks, and never denies one that it holds.
///
/// There is one table per tag, so that a rehash touches 1/256 of the set.
#[derive(Default)]
pub struct NameSet {
    shards: Vec<HashTable<u32>>,
}

/// `HashTable` reads both ends of a 64-bit hash.
fn spread(fingerprint: &u32) -> u64 {
    u64::from(*fingerprint) << 32 | u64::from(*fingerprint)
}

impl NameSet {
    pub fn insert(&mut self, name: NameHash) {
        self.shards.resize_with(256, HashTable::new);
        let print = name.fingerprint();
        self.shards[usize::from(name.tag())].insert_unique(spread(&print), print, spread);
    }

    pub fn remove(&mut self, name: NameHash) {
        let print = name.fingerprint();
        if let Some(shard) = self.shards.get_mut(usize::from(name.tag()))
            && let Ok(entry) = shard.find_entry(spread(&print), |&other| other == print)
        {
            entry.remove();
            if shard.len() * 32 < shard.allocation_size().saturating_sub(64) {
                shard.shrink_to(shard.len() * 2, spread);
            }
        }
    }

    #[inline]
    pub fn may_contain(&self, name: NameHash) -> bool {
        let print = name.fingerprint();
        self.shards
            .get(usize::from(name.tag()))
            .is_some_and(|shard| shard.find(spread(&print), |&other| other == print).is_some())
    }
}
