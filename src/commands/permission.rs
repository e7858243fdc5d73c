//! Holds a user to the rules for the plain command, since the host checks only the name that it runs.

use std::ffi::CStr;

use smallvec::SmallVec;

use super::table::{COMMANDS, CommandSet, Family};
use super::{Call, Error, Result};
use crate::host::{Arg, Ctx, Flags, Global, Str, User, facts};
use crate::store::NameHash;

/// The commands that one client or user is known to be allowed on every key, and those that have been looked into.
#[derive(Clone, Copy)]
struct Verdicts {
    /// The id of a client, or [`USER`] with the keyed hash of a user's name.
    holder: u64,
    epoch: u64,
    allowed: CommandSet,
    tried: CommandSet,
}

const NONE: Verdicts = Verdicts { holder: 0, epoch: 0, allowed: CommandSet::EMPTY, tried: CommandSet::EMPTY };
const USER: u64 = 1 << 63;
const SLOTS: usize = 256;

static VERDICTS: Global<[Verdicts; SLOTS]> = Global::new([NONE; SLOTS]);
/// Verdicts of another epoch are void.
static EPOCH: Global<u64> = Global::new(1);
/// Whether a command that changes rights is queued or postponed, and so may run unseen at any time.
static IN_DOUBT: Global<bool> = Global::new(false);

pub fn forget_verdicts() {
    EPOCH.with(|epoch| *epoch += 1);
}

pub fn set_in_doubt(in_doubt: bool) {
    IN_DOUBT.set(in_doubt);
    forget_verdicts();
}

#[inline]
pub(super) fn check(call: &Call, contained: bool) -> Result<()> {
    let checked_by_host = call.command.family == Family::Help || !contained && !facts().is_7_0();
    if checked_by_host || may_remember(call.index) && caller_has_blanket_right(call) {
        return Ok(());
    }
    check_each_time(call)
}

/// Later hosts have rules that depend on more than the command and its key, such as the db.
#[inline]
fn may_remember(index: usize) -> bool {
    !facts().has_field_ttls() && matches!(COMMANDS[index].doc.keys, [(1, _)])
}

#[inline]
fn caller_has_blanket_right(call: &Call) -> bool {
    if call.key.flags.contains(Flags::SCRIPT) {
        // All scripts run on one client, so their verdicts go by the user.
        return call.user_name().is_none_or(|name| {
            let holder = USER | NameHash::of(name.bytes()).bits();
            has_blanket_right(holder, call.index, call.args, || User::named(name.arg()))
        });
    }
    let client = call.client_id();
    has_blanket_right(client, call.index, call.args, || User::of_client(call, client))
}

#[cold]
fn check_each_time(call: &Call) -> Result<()> {
    let denial = if facts().is_7_0() {
        call.user_name().and_then(|name| User::named(name.arg())).and_then(|user| {
            let lacking = lacking_right(&user, call.index, call.args)?;
            user.log_denial(call, lacking);
            Some(
                format!("NOPERM this user has no permissions to run the '{}' command", lacking.to_string_lossy())
                    .into(),
            )
        })
    } else {
        call.denial(call.command.doc.name, call.args).map(|text| match text.strip_prefix(b"NOPERM ") {
            Some(reason) if call.key.flags.contains(Flags::SCRIPT) => [b"ERR ACL failure in script: ", reason].concat(),
            _ => text,
        })
    };
    denial.map_or(Ok(()), |text| Err(Error::Host(text)))
}

/// The first command that the user would need the right to, and lacks.
fn lacking_right(user: &User, index: usize, args: &[Arg]) -> Option<&'static CStr> {
    let command = &COMMANDS[index];
    if user.is_denied(command.doc.name, args) {
        return Some(command.doc.name);
    }
    // Redis 7.0 puts our commands in no category, so a rule such as `-@write` would miss them.
    let first = command.nearest.first().filter(|_| facts().is_7_0())?;
    let Some(nearest) = command.nearest.iter().find(|name| Ctx::detached().has_command(name.to_bytes())) else {
        return Some(first);
    };
    let key = args.first().map(|&key| [key; 2]);
    user.is_denied(nearest, key.as_ref().map_or(&[], |key| key)).then_some(nearest)
}

/// Whether the host will refuse a connected client's command. `args` must fit its arity.
pub fn is_denied<'a>(client: u64, index: usize, args: impl Iterator<Item = Arg<'a>>) -> bool {
    if known(client).allowed.contains(index) {
        return false;
    }
    let (user, args) = (|| User::of_client(&Ctx::detached(), client), args.collect::<SmallVec<_, 8>>());
    !(may_remember(index) && has_blanket_right(client, index, &args, user))
        && user().is_some_and(|user| lacking_right(&user, index, &args).is_some())
}

#[inline]
fn known(holder: u64) -> Verdicts {
    let (verdicts, epoch) = (VERDICTS.with(|slots| slots[holder as usize % SLOTS]), EPOCH.get());
    if (verdicts.holder, verdicts.epoch) == (holder, epoch) { verdicts } else { Verdicts { holder, epoch, ..NONE } }
}

#[inline]
fn has_blanket_right(holder: u64, index: usize, args: &[Arg], user: impl FnOnce() -> Option<User>) -> bool {
    let verdicts = known(holder);
    verdicts.allowed.contains(index)
        || !verdicts.tried.contains(index) && !IN_DOUBT.get() && look_into(user(), verdicts, index, args)
}

#[cold]
fn look_into(user: Option<User>, mut verdicts: Verdicts, index: usize, args: &[Arg]) -> bool {
    // Only `~*` and the empty pattern match the empty key.
    let allowed = user.is_some_and(|user| {
        [Str::new(""), Str::new(fastrand::u128(..).to_ne_bytes())].iter().all(|key| {
            let mut args = SmallVec::<Arg, 8>::from(args);
            args[0] = key.arg();
            lacking_right(&user, index, &args).is_none()
        })
    });
    verdicts.tried.insert(index);
    if allowed {
        verdicts.allowed.insert(index);
    }
    VERDICTS.with(|slots| slots[verdicts.holder as usize % SLOTS] = verdicts);
    allowed
}
