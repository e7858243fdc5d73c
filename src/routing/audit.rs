//! Names in the log the ACL users who may run a hash command, but not its rerouted form.

use std::collections::BTreeSet;
use std::iter;

use crate::commands::is_native;
use crate::commands::table::{COMMANDS, Route};
use crate::host::{Arg, Ctx, Global, Str, log_warning};

/// The users that one tick of the cron looks at.
const BATCH: usize = 5;

static REQUESTED: Global<bool> = Global::new(true);
static PENDING: Global<Vec<Str>> = Global::new(Vec::new());
static WARNED: Global<BTreeSet<Vec<u8>>> = Global::new(BTreeSet::new());

pub fn request() {
    REQUESTED.set(true);
}

pub fn on_cron(ctx: &Ctx) {
    if PENDING.with(|pending| pending.is_empty()) && REQUESTED.with(std::mem::take) {
        let users = ctx.call(c"acl", &[Str::new("users").arg()]).map(|users| users.strings()).unwrap_or_default();
        let names: BTreeSet<_> = users.iter().map(Str::bytes).collect();
        WARNED.with(|warned| warned.retain(|name| names.contains(&name[..])));
        PENDING.set(users);
    }
    for user in PENDING.with(|pending| pending.split_off(pending.len().saturating_sub(BATCH))) {
        let routed =
            COMMANDS.iter().enumerate().filter(|&(index, command)| command.route == Route::Key && is_native(index));
        let lacks_hfe = routed.map(|(_, command)| &command.doc).any(|doc| {
            let filler = iter::repeat_n(&b"k"[..], doc.arity.unsigned_abs() as usize - 1);
            let words: Vec<_> = [b"hfe", doc.name.to_bytes()].into_iter().chain(filler).map(Str::new).collect();
            may_run(ctx, user.arg(), &words[1..]) && !may_run(ctx, user.arg(), &words)
        });
        if lacks_hfe && WARNED.with(|warned| warned.insert(user.bytes().to_vec())) {
            log_warning(&format!(
                "The ACL user '{0}' will be refused hash commands on hashes with field TTLs and inside MULTI. \
                 `ACL SETUSER {0} +hfe` cures that, and grants nothing else.",
                user.bytes().escape_ascii()
            ));
        }
    }
}

/// Whether the user has the command, if only on other keys. The host's verdict names the command only if not.
fn may_run(ctx: &Ctx, user: Arg, words: &[Str]) -> bool {
    let verdict = ctx.call(c"acl", &[&[Str::new("dryrun").arg(), user], Str::args(words)].concat());
    verdict.is_ok_and(|verdict| verdict.bytes().is_some_and(|text| !text.ends_with(b"command")))
}
