//! The expired fields that reads have met. A read cannot replicate, so they are deleted right after it.

use std::collections::VecDeque;

use super::Visit;
use crate::host::{Ctx, Global, Str};
use crate::store::UnixMs;

struct Met {
    db: usize,
    name: Str,
    /// Empty after a read of the whole hash.
    fields: Vec<Str>,
}

/// A script can read without end before the server next sleeps. The sweep or a later command takes the rest.
const MOST_QUEUED: usize = 4096;

static QUEUE: Global<VecDeque<Met>> = Global::new(VecDeque::new());

pub(super) fn note(visit: &Visit, fields: Vec<Str>) {
    if QUEUE.with(|queue| queue.len() < MOST_QUEUED) && visit.ctx.may_delete() {
        let met = Met { db: visit.ctx.db(), name: visit.name.to_owned(), fields };
        QUEUE.with(|queue| queue.push_back(met));
    }
}

pub fn is_pending() -> bool {
    QUEUE.with(|queue| !queue.is_empty())
}

/// Leaves the fields to the sweep, or to the primary.
pub fn forget() {
    QUEUE.set(VecDeque::new());
}

/// Deletes what one read met, and says whether there was one.
pub fn delete_next(ctx: &Ctx, now: UnixMs) -> bool {
    let Some(met) = QUEUE.with(VecDeque::pop_front) else { return false };
    if !is_pending() {
        forget();
    }
    ctx.select(met.db);
    Visit::own(ctx, met.name.arg(), now).expire_met(Str::args(&met.fields));
    true
}
