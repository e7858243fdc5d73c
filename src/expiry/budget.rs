//! The CPU time that background work may take in each tick of the cron.

use std::time::{Duration, Instant};

use crate::host::Global;
use crate::settings;

/// How long other clients wait for one slice: our own work, and then the host's to replicate it.
const SLICE: Duration = Duration::from_micros(500);

#[derive(Clone, Copy)]
pub struct Usage {
    pub spent: Duration,
    /// The ticks that ended with work due and no budget left.
    pub exhausted: u64,
}

struct Budget {
    left: Duration,
    /// When this turn of the event loop's slice began, and how much of it was our own work.
    slice: Option<(Instant, Duration)>,
    /// Our part of a slice, going by the last ones.
    own_part: Duration,
    usage: Usage,
}

static BUDGET: Global<Budget> = Global::new(Budget {
    left: Duration::ZERO,
    slice: None,
    own_part: Duration::from_micros(250),
    usage: Usage { spent: Duration::ZERO, exhausted: 0 },
});

/// The same share of a tick as the host gives to its keys.
pub fn grant(hz: u32, work_due: bool) {
    let percent = 25 + 2 * settings::host().expire_effort.saturating_sub(1) as u64;
    BUDGET.with(|budget| {
        budget.usage.exhausted += u64::from(work_due && budget.left.is_zero() && !budget.usage.spent.is_zero());
        budget.left = Duration::from_micros(10_000 * percent) / hz.max(1);
    });
}

pub fn is_spent() -> bool {
    BUDGET.with(|budget| budget.left.is_zero())
}

pub fn own_part() -> Duration {
    BUDGET.with(|budget| budget.own_part)
}

pub fn usage() -> Usage {
    BUDGET.with(|budget| budget.usage)
}

/// How long the current slice has run. If there is none, one begins at exactly zero, so no stall costs it its first step.
pub fn slice_age() -> Duration {
    let now = Instant::now();
    BUDGET.with(|budget| now - budget.slice.get_or_insert((now, Duration::ZERO)).0)
}

/// Marks the end of our own work so far.
pub fn pause_slice() {
    BUDGET.with(|budget| budget.slice = budget.slice.map(|(started, _)| (started, started.elapsed())));
}

/// Charges for the slice, and says whether there was one.
pub fn close_slice() -> bool {
    BUDGET.with(|budget| {
        let Some((started, own)) = budget.slice.take() else { return false };
        // The host replicates after our callback returns, which is our cost. Its cron may have run too, which is not.
        let cost = started.elapsed().min(3 * own);
        if own >= budget.own_part {
            budget.own_part = (budget.own_part + SLICE.mul_f64(own.div_duration_f64(cost))) / 2;
        }
        budget.left = budget.left.saturating_sub(cost);
        budget.usage.spent += cost;
        true
    })
}
