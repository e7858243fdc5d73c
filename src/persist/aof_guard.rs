//! Stops a server that has dropped transactions while it replayed its AOF.
//!
//! Before Redis 8.8, `EXEC` checks replayed commands against the default user, and the server starts without those that
//! it denies. We write transactions that no client asked for, so that would lose expiries and writes.

use crate::host::{Ctx, Global, Str, User, halt};

/// The count of denials when the replay began, if the default user is restricted.
static DENIALS_BEFORE: Global<Option<Option<String>>> = Global::new(None);

fn denials(ctx: &Ctx) -> Option<String> {
    ctx.info_field(c"errorstats", c"errorstat_NOPERM")
}

pub fn replay_started(ctx: &Ctx) {
    // No pattern short of `~*` matches the empty key.
    let writes = [
        (c"hfe", &["hdel", "", "f"][..]),
        (c"hfe", &["hsetex", "", "fields", "1", "f", "v"]),
        (c"hset", &["", "f", "v"]),
        (c"xadd", &["", "*", "f", "v"]),
    ];
    let restricted = User::named(Str::new("default").arg()).is_some_and(|user| {
        writes
            .iter()
            .any(|(command, args)| user.is_denied(command, Str::args(&args.iter().map(Str::new).collect::<Vec<_>>())))
    });
    DENIALS_BEFORE.set(restricted.then(|| denials(ctx)));
}

pub fn load_ended(ctx: &Ctx) {
    if DENIALS_BEFORE.with(Option::take).is_some_and(|before| before != denials(ctx)) {
        halt(
            "Refusing to start: the server dropped transactions from the AOF, because the default user may not run them. \
             The AOF is intact. Give that user `~* +@all`; it can stay disabled, as in `user default off ~* +@all`.",
        );
    }
}
