//! What is known of each db's `timedhash` keys without opening them: their names, deadlines and totals.
//!
//! It holds names and never pointers, since the host may free a value on another thread. A hash with a TTL has one
//! entry in its db's index, at the time that [`Hash::filed`] gives. The entry may be early, and is late only while the
//! hash waits for another turn of the sweep.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Bound;
use std::{mem, thread};

use crate::host::{Global, Str};
use crate::store::{Ebuckets, Hash, NameHash, NameSet, Tally, UnixMs};

/// Dropping the records of more hashes than this is worth a thread.
const BACKGROUND_DROP: usize = 10_000;

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub hashes: usize,
    pub fields: usize,
    pub timed: usize,
    pub index_entries: usize,
}

/// What the registry counts of one hash.
#[derive(Clone, Copy)]
pub struct Record {
    pub tally: Tally,
    pub filed: UnixMs,
}

impl Record {
    #[inline]
    pub fn of(hash: &Hash) -> Self {
        Self { tally: hash.tally(), filed: hash.filed() }
    }
}

#[derive(Default)]
struct Db {
    number: usize,
    names: NameSet,
    index: Ebuckets,
    hashes: usize,
    tally: Tally,
    /// For hashes that are filed late: when they are filed, and the earliest deadline among those.
    waiting: VecDeque<(UnixMs, UnixMs)>,
    /// On a writable replica, the keys in which its own clients set a TTL.
    local: BTreeSet<Box<[u8]>>,
}

impl Db {
    fn change(&mut self, name: &[u8], old: Record, new: Record) {
        self.tally.fields = (self.tally.fields + new.tally.fields).saturating_sub(old.tally.fields);
        self.tally.timed = (self.tally.timed + new.tally.timed).saturating_sub(old.tally.timed);
        if old.filed != new.filed {
            if old.filed.is_set() {
                self.index.remove(old.filed, name);
            }
            if new.filed.is_set() {
                self.index.insert(new.filed, name);
            }
        }
    }
}

const ABSENT: Record = Record { tally: Tally { fields: 0, timed: 0 }, filed: UnixMs::NEVER };

/// The dbs that hold a `timedhash`, in order.
static DBS: Global<Vec<Db>> = Global::new(Vec::new());
/// The dbs that a replica is loading beside the ones that it serves.
static INCOMING: Global<Option<Vec<Db>>> = Global::new(None);

#[inline]
fn position(dbs: &[Db], number: usize) -> Result<usize, usize> {
    dbs.binary_search_by_key(&number, |db| db.number)
}

fn edit<T>(dbs: &mut Vec<Db>, number: usize, access: impl FnOnce(&mut Db) -> T) -> T {
    let at = position(dbs, number).unwrap_or_else(|at| {
        dbs.insert(at, Db { number, ..Db::default() });
        at
    });
    let result = access(&mut dbs[at]);
    if dbs[at].hashes == 0 {
        dbs.remove(at);
    }
    result
}

/// Where a key is.
#[derive(Clone, Copy)]
pub enum Home {
    Served(usize),
    /// Where a key that is being loaded goes: aside, if there is such a load.
    Loading(usize),
}

fn with_db<T>(home: Home, access: impl FnOnce(&mut Db) -> T) -> T {
    INCOMING.with(|incoming| match (home, incoming) {
        (Home::Loading(db), Some(incoming)) => edit(incoming, db, access),
        (Home::Loading(db) | Home::Served(db), _) => DBS.with(|dbs| edit(dbs, db, access)),
    })
}

pub fn add(home: Home, name: &[u8], record: Record) {
    with_db(home, |db| {
        db.names.insert(NameHash::of(name));
        db.hashes += 1;
        db.change(name, ABSENT, record);
    });
}

pub fn remove(home: Home, name: &[u8], record: Record) {
    with_db(home, |db| {
        db.names.remove(NameHash::of(name));
        db.hashes = db.hashes.saturating_sub(1);
        db.change(name, record, ABSENT);
        db.local.remove(name);
    });
}

pub fn update(db: usize, name: &[u8], old: Record, new: Record) {
    with_db(Home::Served(db), |db| db.change(name, old, new));
}

/// Notes that a hash whose earliest deadline is `earliest` was filed later than that.
pub fn note_waiting(db: usize, filed: UnixMs, earliest: UnixMs) {
    with_db(Home::Served(db), |db| {
        let served_until = db.index.earliest();
        while db.waiting.front().is_some_and(|&(filed, _)| filed < served_until) {
            db.waiting.pop_front();
        }
        match db.waiting.back_mut() {
            Some(last) if last.0 == filed => last.1 = last.1.min(earliest),
            _ => db.waiting.push_back((filed, earliest)),
        }
    });
}

/// Empties one db, or all.
pub fn flush(db: Option<usize>, in_background: bool) {
    let flushed = DBS.with(|dbs| dbs.extract_if(.., |other| db.is_none_or(|db| db == other.number)).collect());
    discard(flushed, in_background);
}

fn discard(dbs: Vec<Db>, in_background: bool) {
    if in_background && dbs.iter().map(|db| db.hashes).sum::<usize>() > BACKGROUND_DROP {
        // If no thread can start, the closure is dropped here.
        _ = thread::Builder::new().spawn(move || drop(dbs));
    }
}

pub fn swap(first: usize, second: usize) {
    DBS.with(|dbs| {
        for db in dbs.iter_mut().filter(|db| [first, second].contains(&db.number)) {
            db.number = first + second - db.number;
        }
        dbs.sort_by_key(|db| db.number);
    });
}

pub fn start_side_load() {
    INCOMING.set(Some(Vec::new()));
}

pub fn end_side_load(adopted: bool) {
    if let Some(mut dbs) = INCOMING.with(Option::take) {
        if adopted {
            DBS.with(|served| mem::swap(served, &mut dbs));
        }
        discard(dbs, true);
    }
}

pub fn is_side_loading() -> bool {
    INCOMING.with(|incoming| incoming.is_some())
}

/// Whether some db may have a `timedhash` of this name.
#[inline]
pub fn may_be_timed(name: &[u8]) -> bool {
    DBS.with(|dbs| {
        !dbs.is_empty() && {
            let hash = NameHash::of(name);
            dbs.iter().any(|db| db.names.may_contain(hash))
        }
    })
}

#[inline]
pub fn may_be_timed_in(db: usize, name: &[u8]) -> bool {
    DBS.with(|dbs| position(dbs, db).is_ok_and(|at| dbs[at].names.may_contain(NameHash::of(name))))
}

pub fn totals() -> Totals {
    DBS.with(|dbs| {
        dbs.iter().fold(Totals::default(), |sum, db| Totals {
            hashes: sum.hashes + db.hashes,
            fields: sum.fields + db.tally.fields,
            timed: sum.timed + db.tally.timed,
            index_entries: sum.index_entries + db.index.len(),
        })
    })
}

pub fn any_timed() -> bool {
    DBS.with(|dbs| !dbs.is_empty())
}

pub fn any_timed_in(db: usize) -> bool {
    DBS.with(|dbs| position(dbs, db).is_ok())
}

/// The first db, from `from` on, that has a `timedhash`.
pub fn next_used_db(from: usize) -> Option<usize> {
    DBS.with(|dbs| dbs.iter().map(|db| db.number).find(|&number| number >= from))
}

/// The first time in any db's index, or [`UnixMs::NEVER`].
pub fn next_due() -> UnixMs {
    DBS.with(|dbs| dbs.iter().map(|db| db.index.earliest()).min().unwrap_or(UnixMs::NEVER))
}

/// A bound on the earliest deadline of any field. It is early if that field's TTL has been extended.
pub fn earliest_deadline() -> UnixMs {
    let of_db = |db: &Db| {
        let first = db.index.earliest();
        db.waiting.iter().filter(|&&(filed, _)| filed >= first).fold(first, |least, &(_, at)| least.min(at))
    };
    DBS.with(|dbs| dbs.iter().map(of_db).min().unwrap_or(UnixMs::NEVER))
}

/// An entry that was taken out of the index. Visiting its key files it again.
pub struct Taken {
    pub db: usize,
    pub name: Str,
    pub filed: UnixMs,
}

/// Takes the first entry of all dbs, if it is due by `until`.
pub fn take_first(until: UnixMs) -> Option<Taken> {
    DBS.with(|dbs| {
        let (filed, db) = dbs.iter_mut().map(|db| (db.index.earliest(), db)).min_by_key(|first| first.0)?;
        let name = (filed <= until).then(|| db.index.pop(|name| Str::new(name)))??;
        // If the hash goes, so does its name.
        db.names.prefetch(NameHash::of(name.bytes()));
        Some(Taken { db: db.number, name, filed })
    })
}

pub fn note_local(db: usize, name: &[u8]) {
    with_db(Home::Served(db), |db| db.local.insert(name.into()));
}

/// The next key of [`note_local`] after `place`, in order of db and name.
pub fn next_local(place: Option<&(usize, Box<[u8]>)>) -> Option<(usize, Box<[u8]>)> {
    DBS.with(|dbs| {
        dbs.iter().filter(|db| place.is_none_or(|place| db.number >= place.0)).find_map(|db| {
            let after =
                place.filter(|place| place.0 == db.number).map_or(Bound::Unbounded, |place| Bound::Excluded(&*place.1));
            Some((db.number, db.local.range::<[u8], _>((after, Bound::Unbounded)).next()?.clone()))
        })
    })
}

pub fn forget_local() {
    DBS.with(|dbs| dbs.iter_mut().for_each(|db| db.local.clear()));
}
