//! Names in the log the ACL users who may run a hash command, but not its rerouted form.

use std::collections::BTreeSet;

use crate::host::{Arg, Ctx, Global, Str, log_warning};

const PROBES: [&[&str]; 3] = [&["hget", "k", "f"], &["hgetall", "k"], &["hset", "k", "f", "v"]];
/// The users that one tick of the cron looks at.
const BATCH: usize = 50;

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
        let lacks_hfe = PROBES
            .iter()
            .any(|probe| may_run(ctx, user.arg(), &[], probe) && !may_run(ctx, user.arg(), &["hfe"], probe));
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
fn may_run(ctx: &Ctx, user: Arg, prefix: &[&str], probe: &[&str]) -> bool {
    let words: Vec<_> = prefix.iter().chain(probe).map(Str::new).collect();
    let verdict = ctx.call(c"acl", &[&[Str::new("dryrun").arg(), user], Str::args(&words)].concat());
    verdict.is_ok_and(|verdict| verdict.bytes().is_some_and(|text| !text.ends_with(b"command")))
}
