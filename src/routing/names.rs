//! The command names that the filter acts on, whatever `rename-command` has made of them.

use std::ffi::{CStr, CString};

use crate::commands::is_native;
use crate::commands::table::{COMMANDS, Route};
use crate::host::{Ctx, Global, Str, learn_alias, log_warning};

#[derive(Clone, Copy)]
pub enum Watch {
    /// A command of the table.
    Route {
        index: usize,
        renamed: bool,
    },
    Multi,
    Exec,
    Discard,
    Reset,
    Script,
    Login,
    Acl,
}

const OTHERS: [(&CStr, Watch); 13] = [
    (c"multi", Watch::Multi),
    (c"exec", Watch::Exec),
    (c"discard", Watch::Discard),
    (c"reset", Watch::Reset),
    (c"eval", Watch::Script),
    (c"evalsha", Watch::Script),
    (c"eval_ro", Watch::Script),
    (c"evalsha_ro", Watch::Script),
    (c"fcall", Watch::Script),
    (c"fcall_ro", Watch::Script),
    (c"auth", Watch::Login),
    (c"hello", Watch::Login),
    (c"acl", Watch::Acl),
];

const BUCKETS: usize = 256;

type Entry = (Box<[u8]>, Option<Watch>);

struct Names {
    /// Names in lower case. While any is missing, this also learns the names that are of no interest.
    buckets: [Vec<Entry>; BUCKETS],
    /// The commands that are not under their own names.
    missing: Vec<(&'static CStr, Watch)>,
}

static NAMES: Global<Names> = Global::new(Names { buckets: [const { Vec::new() }; BUCKETS], missing: Vec::new() });

/// This runs for every command, so it looks at little of the name.
#[inline]
fn bucket(name: &[u8]) -> usize {
    let letter = |byte: Option<&u8>| byte.map_or(0, |byte| usize::from(byte & 31));
    (letter(name.first()) * 37 + letter(name.get(1)) * 11 + letter(name.last()) * 3 + name.len() * 64) % BUCKETS
}

impl Names {
    fn insert(&mut self, name: &[u8], watch: Option<Watch>) {
        self.buckets[bucket(name)].push((name.to_ascii_lowercase().into(), watch));
    }
}

pub fn collect(ctx: &Ctx) {
    let routed =
        COMMANDS.iter().enumerate().filter(|&(index, command)| command.route != Route::Never && is_native(index));
    for (name, watch) in
        routed.map(|(index, command)| (command.doc.name, Watch::Route { index, renamed: false })).chain(OTHERS)
    {
        let present = ctx.has_command(name.to_bytes());
        NAMES.with(|names| {
            if present { names.insert(name.to_bytes(), Some(watch)) } else { names.missing.push((name, watch)) }
        });
    }
    if !ctx.has_command(b"command") && NAMES.with(|names| !names.missing.is_empty()) {
        log_warning(
            "Without COMMAND, the new names of renamed hash commands cannot be learnt, and will fail on hashes with field TTLs.",
        );
    }
}

#[inline]
pub fn find(name: &[u8]) -> Option<Watch> {
    let known = NAMES.with(|names| {
        let mut entries = names.buckets[bucket(name)].iter();
        let entry = entries.find(|(lower, _)| {
            lower.len() == name.len()
                && lower.iter().zip(name).all(|(letter, byte)| *letter == byte.to_ascii_lowercase())
        });
        entry.map(|entry| entry.1).or(names.missing.is_empty().then_some(None))
    });
    known.unwrap_or_else(|| learn(name))
}

/// Asks the host which command a name stands for. Only real names are kept, so that clients cannot fill the table.
#[cold]
fn learn(name: &[u8]) -> Option<Watch> {
    let ctx = Ctx::detached();
    let alias = CString::new(name).ok().filter(|_| ctx.has_command(name))?;
    let info = ctx.call(c"command", Str::args(&[Str::new("info"), Str::new(name)])).ok();
    let declared = info.as_ref().and_then(|info| Some(info.item(0)?.item(0)?.bytes()?.to_vec())).unwrap_or_default();
    NAMES.with(|names| {
        let found =
            names.missing.iter().find(|(missing, _)| missing.to_bytes() == declared).map(|&(_, watch)| match watch {
                Watch::Route { index, .. } => Watch::Route { index, renamed: true },
                other => other,
            });
        if found.is_some() {
            learn_alias(&declared, alias);
        }
        names.insert(name, found);
        found
    })
}
