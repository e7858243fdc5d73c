//! Writing to a hash of either kind, and all that follows from a write.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::effect::{self, CONTAINER, Effect};
use super::registry::{self, Home, Record};
use super::{Event, Fault, NewTtl, Origin, Visit, event, lifecycle, plain};
use crate::host::{Arg, EventClass, Flags, Key, Kind, Mode, Str, Target, facts};
use crate::settings;
use crate::store::{BATCH, Field, Hash, UnixMs};

/// What to do to each field that a command picks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// [`UnixMs::NEVER`] drops the TTL, and a deadline that has passed deletes the field.
    Retime(UnixMs),
    Delete,
}

/// A key that is open to write. Each change replicates its effect, and [`Self::finish`] does the rest.
pub struct Writer<'a> {
    pub(super) visit: &'a Visit<'a>,
    pub(super) key: Key,
    /// The hash as the registry has it.
    pub(super) record: Option<Record>,
    /// The hash's earliest deadline before the write.
    earliest: UnixMs,
    /// The earliest time at which the hash may be filed.
    pub(super) not_before: UnixMs,
    /// Whether a plain hash is changed through the host's commands, and not through the key's handle.
    by_host: bool,
    /// Whether the running command stands for its effect on a `timedhash`.
    verbatim: bool,
    /// What to raise, with the fields to name.
    events: SmallVec<(Event, Vec<Str>), 3>,
}

impl Visit<'_> {
    /// Opens the key, deletes those of the `named` fields that have expired, runs `change`, and finishes the write.
    #[inline]
    pub fn write<'f, T, E: From<Fault>>(
        &self,
        named: impl Iterator<Item = Arg<'f>>,
        change: impl FnOnce(&mut Writer) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut writer = Writer::open(self, Mode::WRITE)?;
        if writer.earliest <= self.now {
            let expired: Vec<_> = named.filter(|&name| writer.has_expired(name)).collect();
            if !expired.is_empty() {
                drop(writer);
                self.expire_named(&expired)?;
                writer = Writer::open(self, Mode::WRITE | Mode::NO_TOUCH)?;
            }
        }
        if writer.by_host && writer.key.kind() != Kind::Timed {
            writer.prepare_native()?;
        }
        let result = change(&mut writer);
        writer.finish();
        result
    }
}

/// Looking.
impl<'a> Writer<'a> {
    #[inline]
    pub(super) fn open(visit: &'a Visit, mode: Mode) -> Result<Self, Fault> {
        let key = plain::open(visit, mode)?;
        let (record, earliest) = (key.hash().map(Record::of), key.hash().map_or(UnixMs::NEVER, Hash::earliest));
        Ok(Self {
            visit,
            key,
            record,
            earliest,
            not_before: UnixMs::EPOCH,
            by_host: facts().has_field_ttls(),
            verbatim: false,
            events: SmallVec::new(),
        })
    }

    #[cold]
    fn prepare_native(&mut self) -> Result<(), Fault> {
        match (plain::check_reachable(self.visit), self.key.kind()) {
            // In a migrating slot the host's commands refuse a missing key, which has no native TTLs to look after.
            (Err(_), Kind::Missing) => {
                (self.key, self.by_host) = (self.visit.ctx.open(self.visit.name, Mode::WRITE), false);
                Ok(())
            }
            (Ok(()), Kind::Plain) if self.visit.origin == Origin::Local && self.promotes() => {
                effect::check_anew(self.visit, c"PEXPIREAT")
            }
            (reachable, _) => reachable,
        }
    }

    fn has_expired(&self, name: Arg) -> bool {
        self.key
            .hash()
            .and_then(|hash| hash.find(name.bytes()))
            .is_some_and(|(_, field)| field.deadline <= self.visit.now)
    }

    /// Shows `read` one of the fields that were named on opening.
    #[inline]
    pub fn get<T>(&self, name: Arg, read: impl FnOnce(Option<Field>) -> T) -> T {
        match self.key.hash() {
            Some(hash) => read(hash.find(name.bytes()).map(|(_, field)| field)),
            None => plain::with_field(self.visit, &self.key, name, read),
        }
    }

    #[inline]
    pub fn has(&self, name: Arg) -> bool {
        self.get(name, |field| field.is_some())
    }

    /// The number of live fields, and a hash that holds at least those with a TTL.
    pub fn census(&self) -> (usize, Cow<'_, Hash>) {
        let hash = match self.key.hash() {
            Some(hash) => Cow::Borrowed(hash),
            None if facts().has_field_ttls() => Cow::Owned(plain::copy_all(self.visit, &self.key)),
            None => return (self.key.plain_len(), Cow::default()),
        };
        (hash.live_len(self.visit.now), hash)
    }

    /// Whether a TTL makes a plain hash a `timedhash`.
    fn promotes(&self) -> bool {
        !self.by_host
            || match self.visit.origin {
                Origin::Local => settings::we_keep_ttls(),
                Origin::Effect => true,
                Origin::NativeReplay => false,
            }
    }
}

/// Changing.
impl Writer<'_> {
    /// Makes a plain or missing key a `timedhash`. A field must be stored before the write finishes.
    pub fn promote(&mut self) {
        if self.key.kind() == Kind::Timed {
            return;
        }
        let visit = self.visit;
        let mut hash = plain::copy_all(visit, &self.key);
        if facts().has_field_ttls() {
            self.key = visit.ctx.open(visit.name, Mode::WRITE | Mode::NO_TOUCH);
            if hash.tally().fields == 0 {
                self.key.set_expiry(None);
            }
            // Which native fields have expired depends on the clock, so a replica cannot repeat this promotion.
            if hash.tally().timed > 0 || hash.tally().fields != self.key.plain_len() {
                effect::replicate_anew(visit, self.key.expiry(), || {
                    effect::rebuild(visit.name, &hash, |words| _ = visit.ctx.replicate(Target::Both, CONTAINER, words));
                });
            }
        }
        hash.set_filed(hash.earliest());
        lifecycle::arrive(Home::Served(visit.ctx.db()), visit.name.bytes(), &hash);
        self.record = Some(Record::of(&hash));
        self.key.refill(|key| key.store(hash));
    }

    /// Stores fields and values, given in turn, and says how many of the fields are new.
    #[inline]
    pub fn set(&mut self, pairs: &[Arg], ttl: NewTtl, event: Event) -> usize {
        let names = || pairs.iter().copied().step_by(2);
        let deadline = match ttl {
            NewTtl::At(deadline) if deadline <= self.visit.now => return self.set_and_delete(pairs, event),
            NewTtl::At(deadline) => Some(deadline),
            NewTtl::Clear => Some(UnixMs::NEVER),
            NewTtl::Keep => None,
        };
        let timed = matches!(ttl, NewTtl::At(_));
        if timed && self.key.kind() != Kind::Timed && self.promotes() {
            self.promote();
        }
        let Some(added) = self.store(pairs, deadline) else {
            return plain::apply_natively(self.visit, &self.key, Effect::Set(ttl), pairs);
        };
        self.replicate(Effect::Set(ttl), pairs);
        self.note(event, names());
        if timed {
            self.note(Event::Expire, names());
        }
        added
    }

    /// For an `HFE` command that does the same wherever it is replayed, and is cheaper to send as it came.
    #[inline]
    pub fn verbatim(&mut self) -> &mut Self {
        self.verbatim = true;
        self
    }

    /// Fields that are set with a deadline in the past are seen to come and go, and replicas are told only that they went.
    #[cold]
    fn set_and_delete(&mut self, pairs: &[Arg], event: Event) -> usize {
        let names: Vec<_> = pairs.iter().copied().step_by(2).collect();
        let Some(added) = self.store(pairs, None) else {
            return plain::set_and_delete_natively(self.visit, &self.key, pairs, &names);
        };
        self.note(event, names.iter().copied());
        self.update(&names, Update::Delete, |field| field.is_some());
        self.events.pop();
        self.note(Event::Delete, names.iter().copied());
        added
    }

    /// `None` if only the host's own commands can do it.
    #[inline]
    fn store(&mut self, pairs: &[Arg], deadline: Option<UnixMs>) -> Option<usize> {
        let pairs = pairs.as_chunks().0;
        if self.earliest <= self.visit.now {
            self.start_afresh();
        }
        if self.key.kind() == Kind::Timed {
            self.key.edit(|hash| store_pairs(hash, pairs, deadline))
        } else {
            (!self.by_host).then(|| pairs.iter().filter(|&&[name, value]| self.key.plain_set(name, value)).count())
        }
    }

    /// A hash whose fields have all expired is as good as gone, so it loses its own TTL. The sweep takes the fields.
    fn start_afresh(&mut self) {
        if self.key.expiry().is_some() && self.key.hash().is_some_and(|hash| hash.all_expired(self.visit.now)) {
            self.key.set_expiry(None);
            effect::replicate_persist(self.visit);
        }
    }

    /// Shows `pick` each field in turn, and updates those that exist and that it picks.
    #[inline]
    pub fn update(&mut self, names: &[Arg], update: Update, mut pick: impl FnMut(Option<Field>) -> bool) {
        let (effect, event) = match update {
            Update::Retime(UnixMs::NEVER) => (Effect::Retime(UnixMs::NEVER), Event::Persist),
            Update::Retime(deadline) if deadline > self.visit.now => (Effect::Retime(deadline), Event::Expire),
            _ => (Effect::Delete, Event::Delete),
        };
        let mut changed = Changed::new();
        if self.key.edit(|hash| apply(hash, names, effect, &mut pick, &mut changed)).is_none() {
            // The rules are played out on a copy of the named fields.
            let mut copy = plain::copy_fields(self.visit, &self.key, names.iter().copied());
            apply(&mut copy, names, effect, &mut pick, &mut changed);
            if changed.is_empty() {
                return;
            } else if event == Event::Expire && self.promotes() {
                self.promote();
                self.key.edit(|hash| apply(hash, &changed, effect, &mut |_| true, &mut Changed::new()));
            } else if self.by_host {
                plain::apply_natively(self.visit, &self.key, effect, &changed);
                return;
            } else {
                changed.iter().for_each(|&name| self.key.plain_remove(name));
            }
        }
        if !changed.is_empty() {
            self.replicate(effect, &changed);
            self.note(event, changed.iter().copied());
        }
    }
}

type Changed<'a> = SmallVec<Arg<'a>, 24>;

#[inline]
fn apply<'a>(
    hash: &mut Hash,
    names: &[Arg<'a>],
    effect: Effect,
    pick: &mut impl FnMut(Option<Field>) -> bool,
    changed: &mut Changed<'a>,
) {
    for names in names.chunks(BATCH) {
        for (&name, name_hash) in names.iter().zip(&hash.look_ahead(names.iter().map(|name| name.bytes()))) {
            let found = hash.find_hashed(*name_hash, name.bytes());
            if pick(found.map(|(_, field)| field))
                && let Some((place, _)) = found
            {
                match effect {
                    Effect::Retime(deadline) => hash.set_deadline(place, deadline),
                    _ => hash.remove(place),
                }
                changed.push(name);
            }
        }
    }
}

/// Gives the number of fields that are new.
#[inline]
fn store_pairs(hash: &mut Hash, pairs: &[[Arg; 2]], deadline: Option<UnixMs>) -> usize {
    let mut added = 0;
    for pairs in pairs.chunks(BATCH) {
        for ([name, value], name_hash) in pairs.iter().zip(&hash.look_ahead(pairs.iter().map(|pair| pair[0].bytes()))) {
            added += usize::from(hash.set_hashed(*name_hash, name.bytes(), value.bytes(), deadline));
        }
    }
    added
}

/// Finishing.
impl Writer<'_> {
    #[inline]
    pub(super) fn replicate(&self, effect: Effect, args: &[Arg]) {
        match self.record {
            Some(_) if self.verbatim => self.visit.ctx.replicate_verbatim(),
            Some(_) => effect.replicate(self.visit, args),
            None => effect.replicate_natively(self.visit, args),
        }
    }

    #[inline]
    pub(super) fn note<'f>(&mut self, event: Event, names: impl Iterator<Item = Arg<'f>>) {
        let named = self.record.is_some() && event::names_fields(self.visit);
        self.events.push((event, if named { names.map(Arg::to_owned).collect() } else { Vec::new() }));
    }

    /// Updates the registry, deletes the key if it is empty, breaks `WATCH`, and raises the events.
    #[inline]
    pub(super) fn finish(&mut self) {
        let visit = self.visit;
        self.register();
        if self.key.hash().is_some_and(|hash| hash.tally().fields == 0) {
            self.key.unlink();
        }
        self.key.close();
        if self.events.is_empty() {
            return;
        }
        visit.ctx.signal_modified(visit.name);
        for (event, fields) in &self.events {
            event.raise(visit, fields);
        }
        if self.key.kind() == Kind::Missing {
            visit.ctx.notify(EventClass::GENERIC, c"del", visit.name);
        }
    }

    #[inline]
    fn register(&mut self) {
        let (Some(old), Some(hash), visit) = (self.record, self.key.hash(), self.visit) else { return };
        let (earliest, tally) = (hash.earliest(), hash.tally());
        // An entry may be early, so extending a TTL leaves it alone.
        let filed = match old.filed {
            UnixMs::NEVER => earliest.max(self.not_before),
            _ if !earliest.is_set() => UnixMs::NEVER,
            filed if earliest < self.earliest => filed.min(earliest),
            filed => filed,
        };
        if filed != hash.filed() {
            self.key.edit(|hash| hash.set_filed(filed));
        }
        if filed != old.filed || tally != old.tally {
            registry::update(visit.ctx.db(), visit.name.bytes(), old, Record { tally, filed });
        }
        if filed != old.filed && filed > earliest {
            registry::note_waiting(visit.ctx.db(), filed, earliest);
        }
        if visit.flags.contains(Flags::REPLICA)
            && visit.origin == Origin::Local
            && self.events.iter().any(|(event, _)| *event == Event::Expire)
        {
            registry::note_local(visit.ctx.db(), visit.name.bytes());
        }
    }
}
