//! The host's own hashes, read and written on behalf of our commands.
//!
//! Where they can have TTLs, everything goes through the host's commands, which keep its index, replicate and raise
//! events by themselves, and the key is kept closed. Elsewhere the key's handle does it, which is faster.

use super::effect::Effect;
use super::{Fault, NewTtl, Visit};
use crate::host::{Arg, CallReply, Key, Kind, Mode, Refusal, Rights, Str, facts};
use crate::store::{Field, Hash, UnixMs};

/// The one way to open a key: it is then missing, a plain hash or a `timedhash`.
#[inline]
pub fn open(visit: &Visit, mode: Mode) -> Result<Key, Fault> {
    let mut key = visit.ctx.open(visit.name, mode);
    match key.kind() {
        Kind::Timed => {}
        Kind::Plain | Kind::Missing if facts().has_field_ttls() => key.close(),
        Kind::Plain | Kind::Missing => {}
        Kind::Set | Kind::Stream | Kind::Other => return Err(Fault::WrongType),
    }
    Ok(key)
}

/// Fails if the host's commands would refuse the key.
pub fn check_reachable(visit: &Visit) -> Result<(), Fault> {
    let refused = facts().cluster && visit.ctx.call(c"exists", &[visit.name]).err() == Some(Refusal::Cluster);
    if refused { Err(Fault::SlotMoving) } else { Ok(()) }
}

/// The deadlines of fields, or `None` for one that is gone.
fn native_deadlines(visit: &Visit, fields: &[Arg]) -> Vec<Option<UnixMs>> {
    let (word, count) = (Str::new("FIELDS"), Str::number(fields.len()));
    let reply = visit.ctx.call(c"HPEXPIRETIME", &[&[visit.name, word.arg(), count.arg()], fields].concat()).ok();
    let deadline = |at: usize| match reply.as_ref().and_then(|reply| reply.item(at)?.integer()) {
        Some(-2) => None,
        Some(deadline @ 0..) => Some(UnixMs(deadline as u64).min(UnixMs::MAX)),
        _ => Some(UnixMs::NEVER),
    };
    (0..fields.len()).map(deadline).collect()
}

#[inline]
pub fn with_field<T>(visit: &Visit, key: &Key, name: Arg, read: impl FnOnce(Option<Field>) -> T) -> T {
    let field = |value, deadline| Field { name: name.bytes(), value, deadline };
    if key.kind() == Kind::Plain && facts().has_field_ttls() {
        let reply = visit.ctx.call(c"HGET", &[visit.name, name]).ok();
        let value = reply.as_ref().and_then(CallReply::bytes);
        return read(value.and_then(|value| Some(field(value, native_deadlines(visit, &[name])[0]?))));
    }
    read(key.plain_get(name).as_ref().map(|value| field(value.bytes(), UnixMs::NEVER)))
}

/// A copy of some fields.
pub fn copy_fields<'a>(visit: &Visit, key: &Key, names: impl Iterator<Item = Arg<'a>>) -> Hash {
    let mut hash = Hash::default();
    for name in names {
        with_field(visit, key, name, |found| {
            found.map(|field| hash.set(field.name, field.value, Some(field.deadline)))
        });
    }
    hash
}

/// A copy of the whole hash, with its native TTLs.
pub fn copy_all(visit: &Visit, key: &Key) -> Hash {
    let mut hash = Hash::default();
    if key.kind() == Kind::Plain && facts().has_field_ttls() {
        let mut names = Vec::new();
        visit.ctx.open(visit.name, Mode::WRITE | Mode::NO_TOUCH).plain_each(|name, value| {
            hash.set(name, value, None);
            names.push(Str::new(name));
        });
        for names in Str::args(&names).chunks(1024) {
            for (name, deadline) in names.iter().zip(native_deadlines(visit, names)) {
                match (hash.find(name.bytes()), deadline) {
                    (Some((place, _)), Some(deadline)) => hash.set_deadline(place, deadline),
                    (Some((place, _)), None) => hash.remove(place),
                    (None, _) => {}
                }
            }
        }
    } else {
        key.plain_each(|name, value| _ = hash.set(name, value, None));
    }
    hash
}

/// Has a host with field TTLs carry out an effect, and gives the number of fields that it added.
pub fn apply_natively(visit: &Visit, key: &Key, effect: Effect, args: &[Arg]) -> usize {
    let run = |name, effect: Effect, args: &[Arg]| {
        let reply = effect.spell(visit.name, args, false, |words| visit.ctx.call(name, &words[1..]));
        reply.ok().and_then(|reply| reply.integer()).unwrap_or_default() as usize
    };
    match effect {
        Effect::Delete => run(c"HDEL", effect, args),
        Effect::Retime(UnixMs::NEVER) => run(c"HPERSIST", effect, args),
        Effect::Retime(_) => run(c"HPEXPIREAT", effect, args),
        // Redis 7.4 has no `HSETEX`.
        Effect::Set(ttl) => {
            let names: Vec<_> = args.iter().copied().step_by(2).collect();
            let kept = (ttl == NewTtl::Keep && key.kind() == Kind::Plain).then(|| native_deadlines(visit, &names));
            let added = run(c"HSET", Effect::Set(NewTtl::Clear), args);
            if let NewTtl::At(deadline) = ttl {
                run(c"HPEXPIREAT", Effect::Retime(deadline), &names);
            }
            for (name, deadline) in names.iter().zip(kept.into_iter().flatten()) {
                if let Some(deadline) = deadline.filter(|deadline| deadline.is_set()) {
                    run(c"HPEXPIREAT", Effect::Retime(deadline), &[*name]);
                }
            }
            added
        }
    }
}

/// Has a host with field TTLs set fields and delete them again, of which replicas need to hear only the second.
pub fn set_and_delete_natively(visit: &Visit, key: &Key, pairs: &[Arg], names: &[Arg]) -> usize {
    let set = visit.ctx.call_as(Rights::Unreplicated, c"HSET", &[&[visit.name], pairs].concat());
    apply_natively(visit, key, Effect::Delete, names);
    set.ok().and_then(|reply| reply.integer()).unwrap_or_default() as usize
}
