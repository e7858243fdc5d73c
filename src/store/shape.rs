//! How one page encodes its columns: each in as few bytes as its fields need.

use super::UnixMs;

/// In place of a shared length: the lengths differ, and have a column.
pub const VARIES: u8 = 254;

/// One field as a page stores it.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub tag: u8,
    pub name_len: u8,
    pub deadline: UnixMs,
    /// The two parts are stored back to back.
    pub body: [&'a [u8]; 2],
}

impl Entry<'_> {
    pub fn size(&self) -> u8 {
        (self.body[0].len() + self.body[1].len()) as u8
    }

    pub fn write_body(&self, out: &mut [u8]) {
        let (first, rest) = out.split_at_mut(self.body[0].len());
        first.copy_from_slice(self.body[0]);
        if !self.body[1].is_empty() {
            rest[..self.body[1].len()].copy_from_slice(self.body[1]);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    /// Bytes per deadline, 0 to 6. With 0, every deadline is `base`.
    pub width: u8,
    /// The length of every name, or [`VARIES`].
    pub name_len: u8,
    /// The length of every body, or [`VARIES`].
    pub size: u8,
    pub base: u64,
}

impl Shape {
    /// The narrowest shape for `entries` that leaves room for their deadlines to drift.
    pub fn of(entries: &[Entry]) -> Self {
        let Some(first) = entries.first() else {
            return Self { width: 0, name_len: 0, size: 0, base: UnixMs::NEVER.0 };
        };
        let mut shape = Self { width: 0, name_len: first.name_len, size: first.size(), base: first.deadline.0 };
        let (mut low, mut high, mut alike) = (u64::MAX, 0, true);
        for entry in entries {
            if entry.name_len != shape.name_len {
                shape.name_len = VARIES;
            }
            if entry.size() != shape.size {
                shape.size = VARIES;
            }
            alike &= entry.deadline == first.deadline;
            if entry.deadline.is_set() {
                low = low.min(entry.deadline.0);
                high = high.max(entry.deadline.0);
            }
        }
        if !alike {
            let span = high - low;
            // One byte spans a quarter of a second, which the next write would outgrow.
            shape.width = if span == 0 { 1 } else { 2 };
            while span * 2 > shape.never() {
                shape.width += 1;
            }
            // Deadlines mostly move later, so most of the room is above.
            shape.base = low.saturating_sub((shape.never() - span) / 4);
        }
        shape
    }

    /// The code for "no TTL". It is the largest, so codes sort as deadlines do.
    fn never(self) -> u64 {
        (1 << (8 * self.width)) - 1
    }

    pub fn encode(self, deadline: UnixMs) -> Option<u64> {
        if self.width == 0 {
            (deadline.0 == self.base).then_some(0)
        } else if deadline.is_set() {
            deadline.0.checked_sub(self.base).filter(|&code| code < self.never())
        } else {
            Some(self.never())
        }
    }

    #[inline]
    pub fn decode(self, code: u64) -> UnixMs {
        if self.width > 0 && code == self.never() { UnixMs::NEVER } else { UnixMs(self.base + code) }
    }

    pub fn holds(self, entry: &Entry) -> bool {
        [VARIES, entry.name_len].contains(&self.name_len)
            && [VARIES, entry.size()].contains(&self.size)
            && self.encode(entry.deadline).is_some()
    }

    /// Bytes per field in each column: tags, name lengths, body lengths, deadlines.
    #[inline]
    pub fn widths(self) -> [usize; 4] {
        [1, usize::from(self.name_len == VARIES), usize::from(self.size == VARIES), usize::from(self.width)]
    }
}
