//! Any blocks either are refused, or load as a sound hash that a save and a load leave the same.

#![no_main]

use hfe::fuzz::{Decoder, encode};

/// Each block follows its two-byte length, which is cut to what is left. The empty block comes last.
fn blocks(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let next = move || {
        let (length, rest) = input.split_first_chunk()?;
        let block;
        (block, input) = rest.split_at(rest.len().min(u16::from_le_bytes(*length).into()));
        Some(block)
    };
    std::iter::from_fn(next).chain([&[][..]])
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut decoder = Decoder::default();
    let outcome = blocks(input).find_map(|block| decoder.feed(block).transpose());
    let Ok(hash) = outcome.expect("the empty block ends a value") else { return };
    hash.validate();

    let (mut decoder, mut loaded) = (Decoder::default(), None);
    encode(&hash, |block| {
        assert!(loaded.is_none(), "a block follows the last");
        loaded = decoder.feed(block).expect("what was saved loads");
    });
    let loaded = loaded.expect("the last block is empty");
    loaded.validate();
    assert_eq!(loaded.tally(), hash.tally());
    for field in hash.fields() {
        assert_eq!(loaded.find(field.name).map(|(_, found)| found), Some(field));
    }
});
