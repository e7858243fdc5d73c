//! Holds a user to the rules for the plain command, since the host checks only the name that it runs.

use std::ffi::CStr;

use smallvec::SmallVec;

use super::table::{COMMANDS, CommandSet, Family};
use super::{Call, Error, Result};
use crate::host::{Arg, Ctx, Flags, Global, Str, User, facts};

/// The commands that one client is known to be allowed on every key, and those that have been looked into.
#[derive(Clone, Copy)]
struct Verdicts {
    client: u64,
    epoch: u64,
    allowed: CommandSet,
    tried: CommandSet,
}

const NONE: Verdicts = Verdicts { client: 0, epoch: 0, allowed: CommandSet::EMPTY, tried: CommandSet::EMPTY };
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
    if checked_by_host || has_blanket_right(call, call.client_id(), call.index, call.args) {
        return Ok(());
    }
    check_each_time(call)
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
    let key = args.first().map(|&key| [key; 2]);
    command.nearest.filter(|nearest| facts().is_7_0() && user.is_denied(nearest, key.as_ref().map_or(&[], |key| key)))
}

/// Whether the host will refuse a connected client's command. `args` must fit its arity.
pub fn is_denied<'a>(client: u64, index: usize, args: impl Iterator<Item = Arg<'a>>) -> bool {
    if known(client).allowed.contains(index) {
        return false;
    }
    let (ctx, args) = (Ctx::detached(), args.collect::<SmallVec<[_; 8]>>());
    !has_blanket_right(&ctx, client, index, &args)
        && User::of_client(&ctx, client).is_some_and(|user| lacking_right(&user, index, &args).is_some())
}

#[inline]
fn known(client: u64) -> Verdicts {
    let (verdicts, epoch) = (VERDICTS.with(|slots| slots[client as usize % SLOTS]), EPOCH.get());
    if (verdicts.client, verdicts.epoch) == (client, epoch) { verdicts } else { Verdicts { client, epoch, ..NONE } }
}

#[inline]
fn has_blanket_right(ctx: &Ctx, client: u64, index: usize, args: &[Arg]) -> bool {
    let verdicts = known(client);
    verdicts.allowed.contains(index) || !verdicts.tried.contains(index) && look_into(ctx, verdicts, index, args)
}

#[cold]
fn look_into(ctx: &Ctx, mut verdicts: Verdicts, index: usize, args: &[Arg]) -> bool {
    // Later hosts have rules that depend on more than the command and its key, such as the db.
    if IN_DOUBT.get() || facts().has_field_ttls() || !matches!(COMMANDS[index].doc.keys, [(1, _)]) {
        return false;
    }
    // Only `~*` and the empty pattern match the empty key. A script's client has no user of its own, and gets no verdict.
    let allowed = User::of_client(ctx, verdicts.client).is_some_and(|user| {
        [Str::new(""), Str::new(fastrand::u128(..).to_ne_bytes())].iter().all(|key| {
            let mut args = SmallVec::<[Arg; 8]>::from_slice(args);
            args[0] = key.arg();
            lacking_right(&user, index, &args).is_none()
        })
    });
    verdicts.tried.insert(index);
    if allowed {
        verdicts.allowed.insert(index);
    }
    VERDICTS.with(|slots| slots[verdicts.client as usize % SLOTS] = verdicts);
    allowed
}
