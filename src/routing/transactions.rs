//! Which commands may run later than the filter sees them: those in a transaction, and those under a pause.

use std::time::{Duration, Instant};

use hashbrown::HashTable;

use crate::host::{Ctx, Filtered, Global, LoadResult, Str, paused};

/// Listing the clients may take one part in this many of the server's time.
const SETTLING_SHARE: u32 = 1000;
/// Stands for every client on Redis 7.0, whose filter does not say which one it is looking at.
const ANYONE: u64 = 0;

struct Transactions {
    /// The clients that may be inside `MULTI`. It can only err upward.
    open: HashTable<u64>,
    /// Whether a `MULTI` or a pause has been seen since the last tick.
    stirred: bool,
    not_before: Option<Instant>,
}

static STATE: Global<Transactions> =
    Global::new(Transactions { open: HashTable::new(), stirred: false, not_before: None });

fn hash(client: &u64) -> u64 {
    client.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub fn begin(client: Option<u64>) {
    let client = client.unwrap_or(ANYONE);
    STATE.with(|state| {
        state.open.entry(hash(&client), |&other| other == client, hash).insert(client);
        state.stirred = true;
    });
}

pub fn end(client: Option<u64>) {
    if let Some(client) = client {
        STATE.with(|state| {
            _ = state.open.find_entry(hash(&client), |&other| other == client).map(|entry| entry.remove())
        });
    }
}

/// Whether a command may be postponed, which [`settle`] then allows for.
#[inline]
pub fn may_postpone() -> bool {
    let paused = paused();
    STATE.with(|state| state.stirred |= paused);
    paused
}

#[inline]
pub fn may_defer(command: &Filtered) -> bool {
    may_postpone()
        || STATE.with(|state| {
            !state.open.is_empty() && {
                let client = command.client_id().unwrap_or(ANYONE);
                state.open.find(hash(&client), |&other| other == client).is_some()
            }
        })
}

/// Each client that is inside `MULTI`, and how many commands it has queued.
fn listed(ctx: &Ctx) -> Option<Vec<(u64, u64)>> {
    let list = ctx.call(c"client", &[Str::new("list").arg()]).ok()?;
    let clients = list.bytes()?.split(|&byte| byte == b'\n').filter_map(|line| {
        let number = |name: &[u8]| {
            let value = line.split(|&byte| byte == b' ').find_map(|part| part.strip_prefix(name))?;
            str::from_utf8(value).ok()?.parse().ok()
        };
        // Outside a transaction the count is -1.
        Some((number(b"id=")?, number(b"multi=")?))
    });
    Some(clients.collect())
}

fn reset(clients: &[(u64, u64)]) {
    STATE.with(|state| state.open = HashTable::new());
    clients.iter().for_each(|&(id, _)| begin(Filtered::names_clients().then_some(id)));
}

/// Takes in the transactions that were open before the module loaded.
pub fn adopt(ctx: &Ctx) -> LoadResult {
    let clients = listed(ctx).unwrap_or_default();
    if paused() || clients.iter().any(|&(_, queued)| queued > 0) {
        return Err(
            "clients have commands queued in a transaction or held by a pause, which the module could not route: \
                    run MODULE LOAD again in a moment"
                .into(),
        );
    }
    reset(&clients);
    Ok(())
}

/// Drops clients that are wrongly thought to be in a transaction, and says whether no command at all is deferred.
pub fn settle(ctx: &Ctx) -> bool {
    // Postponed commands run only after the tick in which their pause ends.
    let paused = paused();
    if STATE.with(|state| std::mem::replace(&mut state.stirred, paused)) || paused {
        return false;
    }
    let started = Instant::now();
    if STATE.with(|state| !state.open.is_empty() && state.not_before.is_none_or(|time| time <= started)) {
        if let Some(clients) = listed(ctx) {
            reset(&clients);
        }
        let rest = (started.elapsed() * SETTLING_SHARE).min(Duration::from_secs(60));
        STATE.with(|state| state.not_before = Some(started + rest));
    }
    STATE.with(|state| state.open.is_empty())
}
