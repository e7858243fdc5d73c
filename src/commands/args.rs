//! The parts that commands' arguments are made of. Parsers take any bytes, so that they run without a server.

use super::{Error, Result};
use crate::store::UnixMs;

pub trait Word: AsRef<[u8]> + Copy {}

impl<T: AsRef<[u8]> + Copy> Word for T {}

/// The bytes before the first NUL, which is all that the host looks at in a keyword.
pub fn until_nul(word: &[u8]) -> &[u8] {
    memchr::memchr(0, word).map_or(word, |nul| &word[..nul])
}

/// Whether a word is a keyword, which must be in lower-case letters.
#[inline]
pub fn is(word: impl AsRef<[u8]>, keyword: &str) -> bool {
    word.as_ref().split_at_checked(keyword.len()).is_some_and(|(start, rest)| {
        matches!(rest, [] | [0, ..]) && start.iter().zip(keyword.bytes()).all(|(byte, letter)| byte | 0x20 == letter)
    })
}

/// The meaning of the keyword that a word is.
#[inline]
pub fn choice<T: Copy>(word: &[u8], choices: &[(&str, T)]) -> Option<T> {
    choices.iter().find(|(keyword, _)| is(word, keyword)).map(|&(_, meaning)| meaning)
}

pub fn unknown(word: &[u8]) -> Error {
    Error::UnknownArgument(until_nul(word).to_vec())
}

/// An integer in its one plain spelling: no plus sign, spaces or leading zeros.
#[inline]
pub fn integer(word: impl AsRef<[u8]>) -> Option<i64> {
    let magnitude = |digits: &[u8]| {
        let plain = matches!(digits, [b'1'..=b'9', ..]) && digits.len() <= 19;
        let mut digits = digits.iter().map(|digit| digit.wrapping_sub(b'0'));
        digits.try_fold(0, |sum: u64, digit| (plain && digit < 10).then(|| sum * 10 + u64::from(digit)))
    };
    match word.as_ref() {
        [] | [b'-'] => None,
        [b'0'] => Some(0),
        [b'-', digits @ ..] => 0i64.checked_sub_unsigned(magnitude(digits)?),
        digits => magnitude(digits)?.try_into().ok(),
    }
}

#[inline]
pub fn integer_value(word: impl AsRef<[u8]>) -> Result<i64> {
    integer(word).ok_or(Error::NotInteger("value"))
}

#[inline]
pub fn positive(word: impl AsRef<[u8]>) -> Option<usize> {
    integer(word).filter(|&number| number > 0)?.try_into().ok()
}

/// A cursor or a part of a stream id, for which the host takes all that C's `strtoull` does, bar plain negatives.
pub fn unsigned(word: &[u8]) -> Option<u64> {
    let word = until_nul(word);
    if let Some(number) = integer(word) {
        return number.try_into().ok();
    }
    let text = str::from_utf8(word).ok()?.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    match text.strip_prefix('-') {
        Some(digits) if !digits.starts_with('+') => digits.parse().ok().map(u64::wrapping_neg),
        _ => text.parse().ok(),
    }
}

/// `FIELDS numfields field [field ...]`, to the end of the command.
#[inline]
pub fn field_list<W: Word>(args: &[W]) -> Result<&[W]> {
    let [keyword, count, fields @ ..] = args else { return Err(Error::Arity) };
    if !is(keyword, "fields") {
        return Err(Error::Other("Mandatory argument FIELDS is missing or not at the right position"));
    }
    if positive(count).ok_or(Error::Other("Number of fields must be a positive integer"))? != fields.len() {
        return Err(Error::Other("The `numfields` parameter must match the number of arguments"));
    }
    Ok(fields)
}

/// How a time is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Unit {
    pub ms: u64,
    pub relative: bool,
}

impl Unit {
    pub const EX: Self = Self { ms: 1000, relative: true };
    pub const PX: Self = Self { ms: 1, relative: true };
    pub const EXAT: Self = Self { ms: 1000, relative: false };
    pub const PXAT: Self = Self { ms: 1, relative: false };
    #[cfg(fuzzing)]
    pub const ALL: [Self; 4] = [Self::EX, Self::PX, Self::EXAT, Self::PXAT];

    #[inline]
    pub fn named(word: &[u8]) -> Option<Self> {
        choice(word, &[("px", Self::PX), ("ex", Self::EX), ("pxat", Self::PXAT), ("exat", Self::EXAT)])
    }

    /// A time as the hash commands take it, for which zero is in the past.
    #[inline]
    pub fn deadline(self, time: impl Word, now: UnixMs) -> Result<UnixMs> {
        let time =
            u64::try_from(integer_value(time)?).map_err(|_| Error::Other("invalid expire time, must be >= 0"))?;
        let deadline = UnixMs(time.saturating_mul(self.ms).saturating_add(if self.relative { now.0 } else { 0 }));
        if deadline <= UnixMs::MAX { Ok(deadline) } else { Err(Error::InvalidDeadline) }
    }

    /// A time as `SET` takes it.
    #[inline]
    pub fn positive_deadline(self, time: impl Word, now: UnixMs) -> Result<UnixMs> {
        if integer_value(time)? > 0 { self.deadline(time, now) } else { Err(Error::InvalidDeadline) }
    }

    /// A deadline in this unit, rounded up.
    #[inline]
    pub fn express(self, deadline: UnixMs, now: UnixMs) -> i64 {
        (if self.relative { deadline.since(now) } else { deadline.0 }).div_ceil(self.ms) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_has_one_spelling() {
        for number in [0, 7, -7, i64::MAX, i64::MIN] {
            assert_eq!(integer(number.to_string()), Some(number));
        }
        for text in ["", "-", "-0", "07", "+7", " 7", "7 ", "7\0", "9223372036854775808", "18446744073709551617"] {
            assert_eq!(integer(text), None, "{text:?}");
        }
    }
}
