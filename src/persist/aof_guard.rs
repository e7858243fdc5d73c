//! Stops a server that has dropped transactions while it replayed its AOF.
//!
//! Before Redis 8.8, `EXEC` checks replayed commands against the default user, and the server starts without those that
//! it denies. We write transactions that no client asked for, so that would lose expiries and writes.

use crate::host::{AOF_CLIENT, CallReply, Ctx, Global, Str, facts, halt};

/// The count of denials when the replay began.
static DENIALS_BEFORE: Global<Option<Option<String>>> = Global::new(None);

fn denials(ctx: &Ctx) -> Option<String> {
    ctx.info_field(c"errorstats", c"errorstat_NOPERM")
}

pub fn replay_started(ctx: &Ctx) {
    DENIALS_BEFORE.set(facts().checks_replayed_rights().then(|| denials(ctx)));
}

pub fn load_ended(ctx: &Ctx) {
    if DENIALS_BEFORE.with(Option::take).is_some_and(|before| before != denials(ctx)) && !only_clients_were_denied(ctx)
    {
        halt(
            "Refusing to start: the server dropped transactions from the AOF, because the default user may not run them. \
             The AOF is intact. Give that user `~* +@all`; it can stay disabled, as in `user default off ~* +@all`.",
        );
    }
}

/// Clients can connect during a load. Without `ACL LOG` there is no telling, and the safe answer is no.
fn only_clients_were_denied(ctx: &Ctx) -> bool {
    let replay = format!("id={AOF_CLIENT} ");
    let is_a_clients = |entry: CallReply| {
        entry
            .value_of(b"client-info")
            .is_some_and(|info| !info.bytes().unwrap_or_default().starts_with(replay.as_bytes()))
    };
    let log = ctx.call(c"acl", &[Str::new("log").arg(), Str::number(i32::MAX).arg()]);
    log.is_ok_and(|log| log.item(0).is_some() && log.items().all(is_a_clients))
}
