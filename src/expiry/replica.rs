//! The sweep on a writable replica. As the host does for keys, it covers only hashes in which a local client set a TTL.

use std::time::{Duration, Instant};

use crate::host::{Ctx, Flags, Global, Str, clock, paused};
use crate::keyspace::{Visit, registry};
use crate::settings;

/// The time taken in each tick of the cron.
const TIME: Duration = Duration::from_millis(1);

/// The db and key that were visited last.
static PLACE: Global<Option<(usize, Box<[u8]>)>> = Global::new(None);

pub fn sweep_local_keys(ctx: &Ctx) {
    if !settings::active_expire() || paused() || ctx.flags().intersects(Flags::LOADING | Flags::ASYNC_LOADING) {
        return;
    }
    let (started, now) = (Instant::now(), clock::now());
    while started.elapsed() < TIME {
        let next = PLACE.with(|place| {
            *place = registry::next_local(place.as_ref());
            place.as_ref().map(|(db, name)| (*db, Str::new(name)))
        });
        let Some((db, name)) = next else { return };
        ctx.select(db);
        Visit::own(ctx, name.arg(), now).expire_met(&[]);
    }
}
