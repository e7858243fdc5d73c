//! The command filter: which of the host's commands come to us.
//!
//! `HGET k f` becomes `HFE HGET k f` when `k` may be a `timedhash` by the time that it runs. Rerouting too much is only
//! slower, and rerouting too little is a `WRONGTYPE` error.

mod audit;
mod names;
pub mod transactions;

use crate::commands::table::{COMMANDS, Family, Route};
use crate::commands::{REROUTED, is, may_be_our_cursor, permission};
use crate::host::{Ctx, Filtered, Flags, LoadResult, Str, clock, events, facts, paused};
use crate::keyspace::registry;
use crate::settings;
use names::Watch;

pub fn start(ctx: &Ctx) -> LoadResult {
    transactions::adopt(ctx)?;
    names::collect(ctx);
    ctx.register_filter(filter);
    Ok(())
}

pub fn on_cron(ctx: &Ctx) {
    // Another module can change a client's user without a command that we would see.
    permission::forget_verdicts();
    if transactions::settle(ctx) {
        permission::set_in_doubt(false);
        clock::thaw_by_itself(false);
    }
    audit::on_cron(ctx);
}

fn filter(command: &mut Filtered) {
    if let Some(watch) = command.arg(0).and_then(|name| names::find(name.bytes())) {
        act(watch, command);
    }
}

#[inline(never)]
fn act(watch: Watch, command: &mut Filtered) {
    match watch {
        Watch::Route { index, renamed } => {
            if is_ours(index, command) {
                if renamed {
                    command.rename(Str::new(COMMANDS[index].doc.name.to_bytes()));
                }
                command.prepend(REROUTED.arg().to_owned());
            }
        }
        Watch::Multi => transactions::begin(command.client_id()),
        Watch::Exec => {
            transactions::end(command.client_id());
            start_clock();
        }
        Watch::Discard => transactions::end(command.client_id()),
        Watch::Script => start_clock(),
        Watch::Reset => {
            transactions::end(command.client_id());
            rights_may_change(command);
        }
        Watch::Login => rights_may_change(command),
        Watch::Acl => {
            if command.arg(1).is_some_and(|action| ["setuser", "deluser", "load"].iter().any(|name| is(action, name))) {
                rights_may_change(command);
                audit::request();
            }
        }
    }
}

fn start_clock() {
    clock::thaw();
    if transactions::may_postpone() {
        clock::thaw_by_itself(true);
    }
}

fn rights_may_change(command: &Filtered) {
    permission::forget_verdicts();
    if transactions::may_defer(command) {
        permission::set_in_doubt(true);
    }
}

#[inline]
fn is_ours(index: usize, command: &Filtered) -> bool {
    let entry = &COMMANDS[index];
    let is_timed = |at| command.arg(at).is_some_and(|key| registry::may_be_timed(key.bytes()));
    let has = |keyword, from| command.args_from(from).any(|word| is(word, keyword));
    let needed_now = match entry.route {
        Route::Key => is_timed(1) || entry.family == Family::FieldTtl && settings::we_keep_ttls(),
        Route::HashScan => {
            is_timed(1)
                || !facts().has_hscan_novalues() && has("novalues", 3)
                || command.arg(2).is_some_and(|cursor| may_be_our_cursor(cursor.bytes()))
        }
        Route::Encoding if command.arg(1).is_some_and(|action| is(action, "encoding")) => is_timed(2),
        Route::Scan if has("hash", 3) => registry::any_timed(),
        Route::Sort if command.args_from(3).any(|word| memchr::memmem::find(word.bytes(), b"->").is_some()) => {
            registry::any_timed()
        }
        Route::Copy if facts().events_switch_db() && has("db", 3) => events::watches_keys(),
        _ => return false,
    };
    // What a script calls runs at once, and other clients are refused while it runs.
    let in_script = || (facts().is_7_0() || paused()) && Ctx::detached().flags().contains(Flags::SCRIPT);
    let deferred = transactions::may_defer(command) && !in_script();
    // The host's own refusals must come back, and for a transaction they come as the command is queued.
    (needed_now || deferred)
        && entry.doc.takes(command.len())
        && !(deferred && command.client_id().is_some_and(|id| permission::is_denied(id, index, command.args_from(1))))
}
