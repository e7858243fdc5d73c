//! No words make a parser or the glob matcher panic or hang, or yield a deadline out of range.

#![no_main]

use hfe::fuzz::{UnixMs, glob_matches, parse_as_every_command};

/// Parts the words. No parser gives this byte a meaning, as some do a space or a NUL.
const GAP: u8 = 0xfe;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let words: Vec<_> = input.split(|&byte| byte == GAP).collect();
    for now in [UnixMs::EPOCH, UnixMs(1_800_000_000_000), UnixMs::MAX] {
        parse_as_every_command(&words, now);
    }
    if let [pattern, text, ..] = words[..] {
        glob_matches(pattern, text);
        let escaped: Vec<_> = pattern.iter().flat_map(|&byte| [b'\\', byte]).collect();
        assert_eq!(glob_matches(&escaped, text), pattern == text);
    }
});
