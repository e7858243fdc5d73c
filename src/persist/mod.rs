//! The callbacks of the `timedhash` type: RDB, AOF rewrite, copy, digest, defrag and memory usage.

pub mod aof_guard;
pub mod codec;

use std::ffi::{CStr, c_int};

use crate::host::{Arg, Defrag, Digest, Io, KeyRef, ValueType, log_warning};
use crate::keyspace::registry::Home;
use crate::keyspace::{effect, lifecycle};
use crate::store::Hash;

/// What a key costs outside its value, beyond its name in the index: the host's wrapper, and its share of the registry.
const KEY_OVERHEAD: usize = 16 + 8 + 6;

pub struct TimedHash;

impl ValueType for TimedHash {
    const NAME: &CStr = c"timedhash";
    const ENCODING: c_int = 1;

    fn save(io: &Io, hash: &Hash) {
        codec::encode(hash, |block| io.write_block(block));
    }

    fn load(io: &Io, encoding: c_int) -> Option<Hash> {
        if encoding != Self::ENCODING {
            log_warning(&format!(
                "Cannot load a timedhash of format version {encoding}: this hfe reads version {}. Upgrade the module.",
                Self::ENCODING
            ));
            return None;
        }
        let mut decoder = codec::Decoder::default();
        let mut hash = loop {
            match io.read_block(|block| decoder.feed(block))? {
                Ok(None) => {}
                Ok(Some(hash)) => break hash,
                Err(damage) => {
                    log_warning(&format!("Cannot load a damaged timedhash: {damage}"));
                    return None;
                }
            }
        };
        hash.set_filed(hash.earliest());
        if let Some(key) = io.key() {
            lifecycle::loaded(key, &hash);
        }
        Some(hash)
    }

    fn rewrite(io: &Io, key: Arg, hash: &Hash) {
        effect::rebuild(key, hash, |words| io.write_command(effect::CONTAINER, words));
    }

    fn digest(digest: &Digest, hash: &Hash) {
        hash.fields().for_each(|field| digest.add(&[field.name, field.value, &field.deadline.0.to_le_bytes()]));
    }

    fn memory_usage(key: KeyRef, hash: &Hash) -> usize {
        hash.footprint() + KEY_OVERHEAD + if hash.filed().is_set() { key.name.bytes().len() } else { 0 }
    }

    /// About the number of allocations. The host frees in the background above 64.
    fn free_effort(hash: &Hash) -> usize {
        hash.page_count().max(hash.footprint() / 4096)
    }

    fn copy(to: KeyRef, hash: &Hash) -> Hash {
        lifecycle::arrive(Home::Served(to.db), to.name.bytes(), hash);
        hash.clone()
    }

    fn unlink(key: KeyRef, hash: &Hash) {
        lifecycle::unlinked(key, hash);
    }

    fn free(hash: Hash) {
        lifecycle::freed(&hash);
    }

    fn defrag(defrag: &mut Defrag, hash: &mut Hash) -> bool {
        for page in defrag.cursor()..hash.page_count() {
            hash.defrag_page(page, defrag);
            if page % 16 == 15 && defrag.stop_at(page + 1) {
                return true;
            }
        }
        false
    }
}
