//! The commands that carry a write to replicas and the AOF. They are stored data: see `docs/persistence.md`.

use std::ffi::CStr;

use lazy_static::lazy_static;
use smallvec::SmallVec;

use super::{Fault, Visit};
use crate::host::{Arg, Flags, Str, Target};
use crate::store::{Field, Hash, UnixMs};

/// The container of our commands.
pub const CONTAINER: &CStr = c"HFE";
/// The most fields in one command that rebuilds a hash.
const REBUILD_BATCH: usize = 64;

/// What becomes of the TTL of a field whose value is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewTtl {
    Clear,
    Keep,
    At(UnixMs),
}

impl NewTtl {
    #[inline]
    pub fn of(deadline: Option<UnixMs>, keep: bool) -> Self {
        deadline.map_or(if keep { Self::Keep } else { Self::Clear }, Self::At)
    }
}

/// A write with nothing left to decide: absolute times, no conditions, and only the fields that changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Takes fields and values in turn.
    Set(NewTtl),
    /// With [`UnixMs::NEVER`], drops TTLs.
    Retime(UnixMs),
    Delete,
}

#[derive(Clone, Copy)]
enum Word {
    Hset,
    Hsetex,
    Hpexpireat,
    Hpersist,
    Hdel,
    Persist,
    Pxat,
    Keepttl,
    Fields,
}

lazy_static! {
    static ref WORDS: [Str; 9] =
        ["HSET", "HSETEX", "HPEXPIREAT", "HPERSIST", "HDEL", "PERSIST", "PXAT", "KEEPTTL", "FIELDS"].map(Str::new);
    static ref COUNTS: Vec<Str> = (0..=32).map(Str::number).collect();
}

fn word(word: Word) -> Arg<'static> {
    WORDS[word as usize].arg()
}

impl Effect {
    /// Gives `send` the command's words after `HFE`. `promoting` picks a form that makes a `timedhash`.
    #[inline]
    pub fn spell<T>(self, key: Arg, args: &[Arg], promoting: bool, send: impl FnOnce(&[Arg]) -> T) -> T {
        let (name, option, deadline) = match self {
            Self::Delete => (Word::Hdel, None, None),
            Self::Set(NewTtl::Clear) => (if promoting { Word::Hsetex } else { Word::Hset }, None, None),
            Self::Set(NewTtl::Keep) => (Word::Hsetex, Some(Word::Keepttl), None),
            Self::Set(NewTtl::At(deadline)) => (Word::Hsetex, Some(Word::Pxat), Some(Str::number(deadline.0))),
            Self::Retime(UnixMs::NEVER) => (Word::Hpersist, None, None),
            Self::Retime(deadline) => (Word::Hpexpireat, None, Some(Str::number(deadline.0))),
        };
        let large_count;
        let mut words = SmallVec::<Arg, 32>::new();
        words.push(word(name));
        words.push(key);
        if let Some(option) = option {
            words.push(word(option));
        }
        if let Some(deadline) = &deadline {
            words.push(deadline.arg());
        }
        if !matches!(name, Word::Hdel | Word::Hset) {
            let count = if matches!(self, Self::Set(_)) { args.len() / 2 } else { args.len() };
            words.push(word(Word::Fields));
            words.push(match COUNTS.get(count) {
                Some(count) => count.arg(),
                None => {
                    large_count = Str::number(count);
                    large_count.arg()
                }
            });
        }
        words.extend(args);
        send(&words)
    }

    /// Sends the effect on a `timedhash`.
    #[inline]
    pub(super) fn replicate(self, visit: &Visit, args: &[Arg]) {
        self.spell(visit.name, args, false, |words| match self {
            Self::Delete => replicate_as_host(visit, c"HDEL", words, true),
            _ => _ = visit.ctx.replicate(Target::Both, CONTAINER, words),
        });
    }

    /// Sends `HSET` or `HDEL` on a plain hash under the host's own name.
    pub(super) fn replicate_natively(self, visit: &Visit, args: &[Arg]) {
        let (effect, name) = if self == Self::Delete { (self, c"HDEL") } else { (Self::Set(NewTtl::Clear), c"HSET") };
        effect.spell(visit.name, args, false, |words| replicate_as_host(visit, name, words, false));
    }
}

/// Sends `HFE words...` under the host's own name for it, unless that is renamed away.
///
/// Replicas reroute such a command by themselves. No filter runs while an AOF loads, so if it `needs_us`, the AOF gets
/// our name.
#[inline]
pub fn replicate_as_host(visit: &Visit, name: &CStr, words: &[Arg], needs_us: bool) {
    if !visit.ctx.replicate(if needs_us { Target::Replicas } else { Target::Both }, name, &words[1..]) {
        visit.ctx.replicate(Target::Both, CONTAINER, words);
    } else if needs_us && visit.flags.contains(Flags::AOF) {
        visit.ctx.replicate(Target::Aof, CONTAINER, words);
    }
}

/// Sends the loss of the key's own TTL.
pub(super) fn replicate_persist(visit: &Visit) {
    visit.ctx.replicate(Target::Both, CONTAINER, &[word(Word::Persist), visit.name]);
}

/// Fails if `rename-command` has taken away what [`replicate_anew`] starts with, or a command that it goes on with.
pub(super) fn check_anew(visit: &Visit, command: &CStr) -> Result<(), Fault> {
    let has = |name: &CStr| visit.ctx.has_command(name.to_bytes());
    ((has(c"UNLINK") || has(c"DEL")) && has(command)).ok_or(Fault::CommandDisabled)
}

/// Sends a key's value anew: `UNLINK`, what `fill` sends, and the key's own deadline.
pub(super) fn replicate_anew(visit: &Visit, expiry: Option<i64>, fill: impl FnOnce()) {
    _ = visit.ctx.replicate(Target::Both, c"UNLINK", &[visit.name])
        || visit.ctx.replicate(Target::Both, c"DEL", &[visit.name]);
    fill();
    if let Some(expiry) = expiry {
        visit.ctx.replicate(Target::Both, c"PEXPIREAT", &[visit.name, Str::number(expiry).arg()]);
    }
}

/// Gives `send` the fields and values of each short run of fields that have one deadline.
pub(super) fn each_run<'a>(fields: impl Iterator<Item = Field<'a>>, mut send: impl FnMut(UnixMs, &[Arg])) {
    let (mut fields, mut run) = (fields.peekable(), Vec::new());
    while let Some(field) = fields.next() {
        run.extend([field.name, field.value].map(Str::new));
        if run.len() == 2 * REBUILD_BATCH || fields.peek().is_none_or(|next| next.deadline != field.deadline) {
            send(field.deadline, Str::args(&run));
            run.clear();
        }
    }
}

/// Gives `send` the words after `HFE` of each command that rebuilds a hash, expired fields included.
pub fn rebuild(key: Arg, hash: &Hash, mut send: impl FnMut(&[Arg])) {
    each_run(hash.fields(), |deadline, pairs| {
        let ttl = if deadline.is_set() { NewTtl::At(deadline) } else { NewTtl::Clear };
        Effect::Set(ttl).spell(key, pairs, true, &mut send);
    });
}
