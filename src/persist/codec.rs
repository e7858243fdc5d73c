//! Format version 1 of a `timedhash` in an RDB file or a dump. It knows nothing of pages.
//!
//! ```text
//! value: | block | block | ... | empty block |
//! block: | field | field | ...
//! field: | step | name length | name | value length | value |
//! ```
//!
//! Numbers are varints. A step of 0 means no TTL. Any other is 1 + the zigzag of the deadline less the block's previous
//! deadline, which starts at 0.

use crate::store::{Field, Hash, UnixMs, push_bytes, push_varint, take_bytes, take_varint};

/// A block ends with the field that takes it past this size. The host compresses large blocks faster than small ones.
const BLOCK_BYTES: usize = 256 * 1024;

/// Bounds what the decoder holds beside a block.
const FIELDS_AT_ONCE: usize = 1024;

pub fn encode(hash: &Hash, mut write: impl FnMut(&[u8])) {
    let (mut block, mut previous) = (Vec::with_capacity((64 * hash.tally().fields).min(BLOCK_BYTES + 256)), 0);
    hash.fields().for_each(|field| {
        if block.len() >= BLOCK_BYTES {
            write(&block);
            block.clear();
            previous = 0;
        }
        if field.deadline.is_set() {
            let change = field.deadline.0 as i64 - previous;
            previous += change;
            push_varint(&mut block, (change << 1 ^ change >> 63) as u64 + 1);
        } else {
            block.push(0);
        }
        push_bytes(&mut block, field.name);
        push_bytes(&mut block, field.value);
    });
    write(&block);
    write(&[]);
}

/// Trusts nothing, and allocates only for bytes that it has been given.
#[derive(Default)]
pub struct Decoder {
    hash: Hash,
}

impl Decoder {
    /// Takes the next block, and gives the hash after the last.
    pub fn feed(&mut self, mut block: &[u8]) -> Result<Option<Hash>, &'static str> {
        if block.is_empty() {
            let hash = std::mem::take(&mut self.hash);
            return if hash.tally().fields > 0 { Ok(Some(hash)) } else { Err("it has no fields") };
        }
        let (mut fields, mut previous) = (Vec::with_capacity(FIELDS_AT_ONCE.min(block.len() / 16)), 0);
        while !block.is_empty() {
            let mut take = || Some((take_varint(&mut block)?, take_bytes(&mut block)?, take_bytes(&mut block)?));
            let (step, name, value) = take().ok_or("a field is cut short")?;
            let deadline = match step.checked_sub(1) {
                None => UnixMs::NEVER,
                Some(zigzag) => {
                    previous += (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64);
                    let in_range = (1..=UnixMs::MAX.0 as i64).contains(&previous);
                    in_range.then_some(UnixMs(previous as u64)).ok_or("a deadline is out of range")?
                }
            };
            fields.push(Field { name, value, deadline });
            if block.is_empty() || fields.len() == FIELDS_AT_ONCE {
                self.hash.extend(&fields).ok_or("a field comes twice")?;
                fields.clear();
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(blocks: &[&[u8]]) -> Result<Option<Hash>, &'static str> {
        let mut decoder = Decoder::default();
        blocks.iter().try_fold(None, |_, block| decoder.feed(block))
    }

    #[test]
    fn a_hash_survives_the_round_trip() {
        let mut hash = Hash::default();
        for n in 0..6000u64 {
            let deadline = [UnixMs::NEVER, UnixMs::MAX, UnixMs(1), UnixMs(n * n + 1)][n as usize % 4];
            hash.set(&n.to_le_bytes(), &vec![7; n as usize % 300], Some(deadline));
        }
        let mut blocks = Vec::new();
        encode(&hash, |block| blocks.push(block.to_vec()));
        assert!(blocks.len() > 3);
        let loaded = decode(&blocks.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap().unwrap();
        loaded.validate();
        assert_eq!(loaded.tally(), hash.tally());
        assert!(hash.fields().all(|field| loaded.find(field.name).unwrap().1 == field));
    }

    #[test]
    fn damage_is_named() {
        for (block, damage) in [
            (&b""[..], "it has no fields"),
            (b"\0\x01a\x05v", "a field is cut short"),
            (b"\0\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "a field is cut short"),
            (b"\x01\x01a\x01v", "a deadline is out of range"),
            (b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f\x01a\x01v", "a deadline is out of range"),
            (b"\0\x01a\x01v\x03\x01a\x01w", "a field comes twice"),
        ] {
            assert_eq!(decode(&[block]).err(), Some(damage));
        }
    }
}
