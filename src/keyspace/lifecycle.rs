//! Keeps the registry in step while the host loads, copies, renames, moves and deletes our keys.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::registry::{self, Home, Record};
use crate::host::events::{self, Event};
use crate::host::{Arg, Ctx, Global, KeyCursor, KeyRef, Mode, ValueId, facts};
use crate::store::Hash;

/// The value that was loaded last. The host drops one whose key has expired with no `unlink`, only `free`.
struct Loaded {
    db: usize,
    name: Vec<u8>,
    record: Record,
}

static LOADED: Global<Option<Loaded>> = Global::new(None);
/// The id of that value, or 0 once it is freed. `free` may run on any thread.
static LOADED_ID: AtomicUsize = AtomicUsize::new(0);
/// The db that a `MOVE` is leaving.
static MOVING_FROM: Global<usize> = Global::new(0);

/// Registers a hash that is entering the keyspace.
pub fn arrive(home: Home, name: &[u8], hash: &Hash) {
    // A server that never holds a `timedhash` pays for no keyspace events.
    events::watch_keys(on_key_event);
    registry::add(home, name, Record::of(hash));
}

pub fn loaded(key: KeyRef, hash: &Hash) {
    settle();
    arrive(Home::Loading(key.db), key.name.bytes(), hash);
    LOADED.set(Some(Loaded { db: key.db, name: key.name.bytes().to_vec(), record: Record::of(hash) }));
    LOADED_ID.store(ValueId::of(hash).0, Relaxed);
}

pub fn unlinked(key: KeyRef, hash: &Hash) {
    if LOADED_ID.load(Relaxed) == ValueId::of(hash).0 {
        settle();
    }
    registry::remove(Home::Served(key.db), key.name.bytes(), Record::of(hash));
}

pub fn freed(hash: &Hash) {
    _ = LOADED_ID.compare_exchange(ValueId::of(hash).0, 0, Relaxed, Relaxed);
}

/// Forgets the value that was loaded last if the host did not keep it.
pub fn settle() {
    if let Some(Loaded { db, name, record }) = LOADED.with(Option::take)
        && LOADED_ID.swap(0, Relaxed) == 0
    {
        registry::remove(Home::Loading(db), &name, record);
    }
}

pub fn on_event(ctx: &Ctx, event: Event) {
    settle();
    match event {
        Event::Flush { db, in_background } => registry::flush(db, in_background),
        Event::SwapDb(first, second) => registry::swap(first, second),
        Event::SideLoadStarted => registry::start_side_load(),
        Event::SideLoadEnded { adopted } => {
            registry::end_side_load(adopted);
            if adopted && registry::any_timed_in(0) && registry::next_used_db(1).is_none() {
                refile_other_dbs(ctx);
            }
        }
        _ => {}
    }
}

/// Redis 7.0 and 7.2 say that every key of a side load is in db 0.
fn refile_other_dbs(ctx: &Ctx) {
    for db in (1..).take_while(|&db| ctx.select(db)) {
        let mut cursor = KeyCursor::new();
        while cursor.next_timed(ctx, |name, hash| refile(Home::Served(0), db, name, hash)) {}
    }
}

fn refile(from: Home, db: usize, name: &[u8], hash: &Hash) {
    registry::remove(from, name, Record::of(hash));
    registry::add(Home::Served(db), name, Record::of(hash));
}

fn on_key_event(ctx: &Ctx, event: &[u8], name: Arg) {
    let open = || ctx.open(name, Mode::WRITE | Mode::NO_TOUCH);
    match event {
        // The type's callback took a client's `RESTORE` for a part of the load.
        b"restore" if registry::is_side_loading() => {
            if let Some((db, hash)) = open().located_hash() {
                settle();
                refile(Home::Loading(db), db, name.bytes(), hash);
            }
        }
        b"move_from" => MOVING_FROM.set(ctx.db()),
        b"rename_to" | b"move_to" => {
            if let Some((db, hash)) = open().located_hash() {
                arrive(Home::Served(db), name.bytes(), hash);
            }
            if event == b"move_to" && facts().events_switch_db() {
                ctx.select(MOVING_FROM.get());
            }
        }
        _ => {}
    }
}
