//! Points in time.

/// Milliseconds since the Unix epoch. A field has expired once `deadline <= now`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnixMs(pub u64);

impl UnixMs {
    /// The "now" of a command for which nothing has expired.
    pub const EPOCH: Self = Self(0);
    /// The latest deadline that a field can have.
    pub const MAX: Self = Self((1 << 46) - 1);
    /// The deadline of a field without a TTL. It sorts last, and fits in six bytes.
    pub const NEVER: Self = Self((1 << 48) - 1);

    /// Whether this is a real deadline, and not [`Self::NEVER`].
    pub fn is_set(self) -> bool {
        self != Self::NEVER
    }

    /// Milliseconds from `earlier` to `self`, or 0 if it is not earlier.
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}
