//! Deleting fields on the module's own account: because they have expired, or to make room.

use super::effect::Effect;
use super::registry::Taken;
use super::streams::Streams;
use super::{Event, Fault, STATS, Update, Visit, Writer};
use crate::host::{Arg, Ctx, Mode, Refusal, Rights, Str, facts};
use crate::store::{Field, Hash, UnixMs};

/// One visit stops taking pages at this many fields or bytes, which bounds its time and its `HDEL`.
const BATCH_FIELDS: usize = 256;
const BATCH_BYTES: usize = 1 << 20;
/// The most fields that one visit evicts.
const EVICTION_BATCH: usize = 64;
/// How long a hash waits when its slot is on the move.
const RETRY_MS: u64 = 100;

/// The fields that one visit expires.
struct Expired {
    names: Vec<Str>,
    bytes: usize,
    streams: Streams,
}

impl Expired {
    fn new(visit: &Visit) -> Result<Self, Fault> {
        Ok(Self { names: Vec::new(), bytes: 0, streams: Streams::of(visit)? })
    }

    #[inline]
    fn add(&mut self, field: Field) {
        self.names.push(Str::new(field.name));
        self.bytes += field.name.len() + field.value.len();
        self.streams.record(field);
    }

    fn take_batch(&mut self, hash: &mut Hash, now: UnixMs) {
        if hash.earliest() <= now {
            self.names.reserve(hash.tally().timed.min(BATCH_FIELDS));
        }
        while hash.earliest() <= now && self.names.len() < BATCH_FIELDS && self.bytes < BATCH_BYTES {
            hash.sweep_page(now, |field| self.add(field));
        }
    }

    /// Finishes the write, and gives the number of fields.
    fn finish(mut self, writer: &mut Writer) -> u64 {
        let names = Str::args(&self.names);
        if !names.is_empty() {
            writer.replicate(Effect::Delete, names);
            writer.note(Event::Expired, names.iter().copied());
        }
        writer.finish();
        self.streams.append(writer.visit);
        names.len() as u64
    }
}

impl Visit<'_> {
    fn open_quietly(&self) -> Result<Writer<'_>, Fault> {
        Writer::open(self, Mode::WRITE | Mode::NO_TOUCH)
    }

    fn expire(&self, take: impl FnOnce(&mut Expired, &mut Hash)) -> Result<u64, Fault> {
        let mut expired = Expired::new(self)?;
        let mut writer = self.open_quietly()?;
        writer.key.edit(|hash| take(&mut expired, hash));
        let count = expired.finish(&mut writer);
        STATS.with(|stats| stats.expired_lazy += count);
        Ok(count)
    }

    /// Deletes those of the fields that have expired.
    pub(super) fn expire_named(&self, names: &[Arg]) -> Result<(), Fault> {
        self.expire(|expired, hash| {
            for name in names {
                if let Some((place, field)) = hash.find(name.bytes()).filter(|(_, field)| field.deadline <= self.now) {
                    expired.add(field);
                    hash.remove(place);
                }
            }
        })
        .map(drop)
    }

    /// Deletes one batch of expired fields that a command came upon, and says whether there were any.
    pub(super) fn expire_some(&self) -> Result<bool, Fault> {
        Ok(self.expire(|expired, hash| expired.take_batch(hash, self.now))? > 0)
    }

    /// Deletes the expired fields that a read named, or one batch if it named none. What cannot go is left to the sweep.
    pub fn expire_met(&self, names: &[Arg]) {
        if self.owns_slot() {
            _ = if names.is_empty() { self.expire_some().map(drop) } else { self.expire_named(names) };
        }
    }

    /// While a slot is imported whole, its old owner still decides what expires.
    pub(super) fn owns_slot(&self) -> bool {
        !facts().imports_whole_slots()
            || self.ctx.call_as(Rights::DryRun, c"exists", &[self.name]).err() != Some(Refusal::Cluster)
    }
}

impl Taken {
    /// Deletes one batch of the hash's expired fields, and files it again.
    pub fn sweep(self, ctx: &Ctx, now: UnixMs) {
        self.visit(ctx, now, |_| ());
    }

    /// The same, but a hash that rightly came first and has no expired field loses those that expire next.
    /// False if its slot is still being imported.
    pub fn evict(self, ctx: &Ctx, now: UnixMs) -> bool {
        let filed = self.filed;
        self.visit(ctx, now, |writer| {
            let Some(hash) = writer.key.hash().filter(|hash| hash.earliest() > now && hash.earliest() <= filed) else {
                return;
            };
            // A small share, so that the hash keeps fields that are due later than those of others.
            let count = (hash.tally().timed / 32).clamp(1, EVICTION_BATCH);
            let mut bytes = 0;
            let nearest = hash.soonest(now).take(count).take_while(|field| {
                let wanted = bytes < BATCH_BYTES;
                bytes += field.name.len() + field.value.len();
                wanted
            });
            let names: Vec<_> = nearest.map(|field| Str::new(field.name)).collect();
            writer.update(Str::args(&names), Update::Delete, |_| true);
            STATS.with(|stats| stats.evicted += names.len() as u64);
        })
    }

    /// False if the hash is not ours to change.
    fn visit(self, ctx: &Ctx, now: UnixMs, first: impl FnOnce(&mut Writer)) -> bool {
        ctx.select(self.db);
        let visit = Visit::own(ctx, self.name.arg(), now);
        let owned = visit.owns_slot();
        let expired = Expired::new(&visit).ok().filter(|_| owned);
        let Ok(mut writer) = visit.open_quietly() else { return true };
        let Some(record) = writer.record.as_mut().filter(|record| record.filed == self.filed) else { return true };
        record.filed = UnixMs::NEVER;
        if owned {
            first(&mut writer);
        }
        let Some(mut expired) = expired else {
            writer.not_before = UnixMs(now.0 + RETRY_MS);
            writer.finish();
            return owned;
        };
        // With more fields due, the hash goes behind the others that are due, so that a huge one cannot starve them.
        writer.not_before = now;
        writer.key.edit(|hash| expired.take_batch(hash, now));
        let count = expired.finish(&mut writer);
        STATS.with(|stats| stats.expired_active += count);
        true
    }
}
