//! Field eviction: keeping some headroom under `maxmemory` by removing the fields that expire next.

use std::time::Duration;

use crate::host::{Ctx, Global, memory_ratio};
use crate::keyspace::registry;
use crate::settings;
use crate::store::UnixMs;

/// The share of `maxmemory` that eviction keeps the server at.
const TARGET: f32 = 0.90;
/// Past this share, writes are outrunning the slices, and a slice may take as long as [`OVERRUN`].
const PRESSING: f32 = 0.91;
const OVERRUN: Duration = Duration::from_millis(25);

/// Set until the next tick of the cron once the first hash in line cannot be touched.
static RESTING: Global<bool> = Global::new(false);

pub fn on_cron() {
    RESTING.set(false);
}

pub fn is_needed() -> bool {
    settings::evict_fields() && !RESTING.get() && memory_ratio() > TARGET && registry::next_due().is_set()
}

pub fn may_overrun(elapsed: Duration) -> bool {
    settings::evict_fields() && elapsed < OVERRUN && memory_ratio() > PRESSING
}

/// Evicts from one hash if that is needed, and says whether it was.
pub fn step(ctx: &Ctx, now: UnixMs) -> bool {
    is_needed() && registry::take_first(UnixMs::MAX).map(|taken| RESTING.set(!taken.evict(ctx, now))).is_some()
}
