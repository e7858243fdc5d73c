//! When to delete: the timers that do the work in short slices, and the budget that the cron grants them.
//!
//! All scheduling happens before the server sleeps. A timer's callback works for one slice, and the server then serves
//! its clients before the next.

mod budget;
mod evict;
pub mod export_all;
mod replica;

pub use budget::usage;

use std::time::Duration;

use crate::host::events::{self, Timer};
use crate::host::{Ctx, Flags, Global, clock, facts};
use crate::keyspace::{lazy, registry};
use crate::settings;
use crate::store::UnixMs;

/// The cron wakes the server at least this often, so a later deadline needs no timer yet.
const HORIZON_MS: u64 = 1000;
/// In a cluster, the callbacks that share one slice. Each is a transaction, which must stay in one slot.
const CLUSTER_CALLBACKS: i64 = 32;

/// The timer for the next deadline.
static ALARM: Global<Option<(Timer, UnixMs)>> = Global::new(None);

pub fn on_cron(ctx: &Ctx, hz: u32) {
    budget::grant(hz, next_work() <= clock::now());
    evict::on_cron();
    export_all::on_cron(ctx);
    if ctx.flags().contains(Flags::REPLICA) {
        replica::sweep_local_keys(ctx);
    } else {
        registry::forget_local();
    }
}

pub fn before_sleep(ctx: &Ctx) {
    let urgent = || lazy::is_pending() || evict::is_needed();
    let worked = budget::close_slice();
    let next = if budget::is_spent() { UnixMs::NEVER } else { next_work() };
    if !urgent() && !next.is_set() {
        return;
    }
    if !ctx.may_delete() {
        return lazy::forget();
    }
    // Not left to a timer: by the time a read's reply goes out, what it met is gone.
    if urgent() {
        work(ctx);
        budget::close_slice();
        // The host has already looked for blocked readers of an expiry stream.
        if settings::stream_rules().is_some() {
            events::skip_sleep();
        }
    }
    let now = clock::now();
    let wake = if urgent() { now } else { next.max(now) };
    if wake.since(now) > HORIZON_MS || ALARM.with(|alarm| alarm.as_ref().is_some_and(|&(_, at)| at <= wake)) {
        return;
    }
    if facts().cluster && wake == now && (worked || urgent()) {
        (-CLUSTER_CALLBACKS..0).for_each(|overdue| _ = Timer::start(ctx, overdue, on_timer));
    }
    let timer = Timer::start(ctx, wake.since(now) as i64, |ctx| {
        ALARM.set(None);
        on_timer(ctx);
    });
    if let Some((later, _)) = ALARM.with(|alarm| alarm.replace((timer, wake))) {
        later.stop(ctx);
    }
    // Redis 7.0 has already decided how long to sleep.
    if facts().is_7_0() {
        events::skip_sleep();
    }
}

/// When the sweep or an export next has work.
fn next_work() -> UnixMs {
    if export_all::is_ready() {
        UnixMs::EPOCH
    } else if settings::active_expire() {
        registry::next_due()
    } else {
        UnixMs::NEVER
    }
}

fn on_timer(ctx: &Ctx) {
    if ctx.may_delete() {
        work(ctx);
    }
}

/// Visits keys until the slice is over, or just one in a cluster.
fn work(ctx: &Ctx) {
    let now = clock::cached();
    while step(ctx, now, budget::slice_age()) && !facts().cluster {}
    budget::pause_slice();
}

/// Visits the key that needs it most, and says whether there was one and time for it.
fn step(ctx: &Ctx, now: UnixMs, elapsed: Duration) -> bool {
    if elapsed >= budget::own_part() {
        return evict::may_overrun(elapsed) && evict::step(ctx, now);
    }
    let sweep = || settings::active_expire() && registry::take_first(now).map(|taken| taken.sweep(ctx, now)).is_some();
    let export = || export_all::step(ctx, now);
    // An export and the sweep share the budget, so that neither waits for the other to end.
    let budgeted = || if export_all::is_ready() && fastrand::bool() { export() } else { sweep() || export() };
    lazy::delete_next(ctx, now) || evict::step(ctx, now) || (!budget::is_spent() && budgeted())
}
