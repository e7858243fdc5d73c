//! The commands: each parses its arguments, acts on a key and replies.

mod args;
mod atomic;
mod conditional;
mod error;
mod expiring;
mod export;
mod help;
mod increx;
pub mod info;
mod keys;
pub mod permission;
mod read;
mod scan;
mod sort;
mod stream;
mod syntax;
pub mod table;
mod ttl;
mod write;

use std::ops::Deref;

use lazy_static::lazy_static;

pub use args::is;
pub use scan::may_be_our_cursor;

use crate::host::{
    Arg, CommandDoc, Ctx, Dispatch, Flags, Global, KeyFlags, Keys, LoadResult, Rights, Str, clock, facts,
};
use crate::keyspace::effect::CONTAINER;
use crate::keyspace::{Origin, Visit, registry};
use crate::settings;
use crate::store::UnixMs;
use error::{Error, Result};
use table::{COMMANDS, Command, CommandSet, Family, Plain};

lazy_static! {
    /// The word that the filter puts before a command. Its address tells such a command from a literal `HFE`.
    pub static ref REROUTED: Str = Str::new(CONTAINER.to_bytes());
}

/// The commands that the host has a version of, under whatever name.
static NATIVE: Global<CommandSet> = Global::new(CommandSet::EMPTY);
/// Those of them that `rename-command` has moved or disabled.
static HIDDEN: Global<CommandSet> = Global::new(CommandSet::EMPTY);

pub fn register(ctx: &Ctx) -> LoadResult {
    // While it migrates slots, Valkey looks for a replicated command's key in the container's own key spec.
    let keys: Keys = if facts().imports_whole_slots() { &[(2, KeyFlags::RW)] } else { &[] };
    ctx.create_command::<Table>(&CommandDoc { keys, ..table::CONTAINER }, None)?;
    for (index, command) in COMMANDS.iter().enumerate() {
        let native = command.family != Family::Help && ctx.knows_command(command.doc.name);
        if native {
            NATIVE.with(|set| set.insert(index));
            if !ctx.has_command(command.doc.name.to_bytes()) {
                HIDDEN.with(|set| set.insert(index));
            }
        }
        let (named, contained) = match command.family {
            Family::Host | Family::Help => (false, true),
            Family::FieldTtl => (!native, true),
            Family::Backport => (!native, false),
            Family::Own => (true, false),
        };
        if named {
            ctx.create_command::<Table>(&command.doc, Some(2 * index))?;
        }
        if contained {
            ctx.create_subcommand::<Table>(table::CONTAINER.name, &command.doc, 2 * index + 1)?;
        }
    }
    Ok(())
}

pub fn is_native(index: usize) -> bool {
    NATIVE.get().contains(index)
}

/// One run of a command. It derefs to its context, for the replies.
pub struct Call<'a> {
    index: usize,
    command: &'static Command,
    /// What follows the command's name.
    args: &'a [Arg<'a>],
    /// The command's key. A command without one has its own name here.
    key: Visit<'a>,
}

impl Deref for Call<'_> {
    type Target = Ctx;

    #[inline]
    fn deref(&self) -> &Ctx {
        self.key.ctx
    }
}

struct Table;

impl Dispatch for Table {
    #[inline(never)]
    fn run(id: usize, ctx: &Ctx, argv: &[Arg]) {
        let (index, contained) = (id / 2, id % 2 == 1);
        let (command, words) = (&COMMANDS[index], &argv[usize::from(contained)..]);
        if let Some(find_keys) = command.find_keys.filter(|_| ctx.wants_keys()) {
            return find_keys(words, &mut |at, flags| ctx.report_key(at + usize::from(contained), flags));
        }
        let (flags, rerouted) = (ctx.flags(), argv[0].is(REROUTED.arg()));
        let (origin, now) = match ctx.is_replayed(flags) {
            false => (Origin::Local, clock::for_command(ctx, flags)),
            true if contained && !rerouted => (Origin::Effect, UnixMs::EPOCH),
            true => (Origin::NativeReplay, UnixMs::EPOCH),
        };
        let name = words[command.doc.keys.first().map_or(0, |key| key.0)];
        let call = Call { index, command, args: &words[1..], key: Visit { ctx, flags, name, now, origin } };
        if let Err(error) = call.run(contained, rerouted) {
            ctx.reply_error(error.text(command.doc.name));
        }
    }
}

impl<'a> Call<'a> {
    #[inline]
    fn run(&self, contained: bool, rerouted: bool) -> Result<()> {
        if self.key.origin == Origin::Local {
            if !rerouted && HIDDEN.get().contains(self.index) {
                return Err(Error::Disabled);
            }
            permission::check(self, contained)?;
        }
        if contained && self.is_the_hosts() && self.forward() {
            return Ok(());
        }
        (self.command.run)(self)
    }

    /// Whether the key is no `timedhash`, and the host's own command should have it.
    #[inline]
    fn is_the_hosts(&self) -> bool {
        let wanted = match self.command.plain {
            _ if self.key.origin == Origin::Effect => false,
            Plain::Handle => facts().has_field_ttls(),
            Plain::Forward if self.command.family == Family::FieldTtl => {
                is_native(self.index) && (self.key.origin == Origin::NativeReplay || !settings::we_keep_ttls())
            }
            Plain::Forward => true,
            Plain::Custom => false,
        };
        wanted && !self.may_be_timed()
    }

    #[inline]
    fn may_be_timed(&self) -> bool {
        registry::may_be_timed_in(self.db(), self.key.name.bytes())
    }

    /// Has the host's command of the same name reply. In a migrating slot it refuses a missing key.
    fn forward(&self) -> bool {
        self.call_as(Rights::Forwarded, self.command.doc.name, self.args).map(|reply| self.reply_with(&reply)).is_ok()
    }

    /// What a relative TTL counts from.
    #[inline]
    fn clock(&self) -> UnixMs {
        if self.key.origin == Origin::Local { self.key.now } else { clock::now() }
    }

    /// Another key, as this command sees it.
    fn visit<'b>(&'b self, name: Arg<'b>) -> Visit<'b> {
        Visit { name, ..self.key }
    }

    /// Of a key of the wrong type and bad arguments, some commands report the type.
    #[inline]
    fn type_first<T>(&self, parsed: Result<T>) -> Result<T> {
        parsed.or_else(|error| Err(self.key.read().map(|_| error)?))
    }

    fn is_resp3(&self) -> bool {
        self.key.flags.contains(Flags::RESP3)
    }
}

/// Runs every parser on the words, for the fuzzer.
#[cfg(fuzzing)]
pub fn parse_as_every_command(words: &[&[u8]], now: UnixMs) {
    for word in words {
        let expected = str::from_utf8(word).ok().and_then(|text| text.parse().ok());
        assert_eq!(args::integer(word), expected.filter(|number: &i64| number.to_string().as_bytes() == *word));
        _ = stream::Id::parse(word);
    }
    let in_range = |deadline: UnixMs| assert!(deadline <= UnixMs::MAX);
    for unit in args::Unit::ALL {
        _ = ttl::Expire::parse(words, unit, now).map(|parsed| in_range(parsed.deadline));
    }
    for sets in [false, true] {
        _ = expiring::Options::parse(words, sets, now).map(|parsed| parsed.deadline.map(in_range));
    }
    _ = atomic::SetOptions::parse(words, now).map(|parsed| parsed.deadline.map(in_range));
    _ = increx::Options::parse(words);
    _ = args::field_list(words);
    _ = read::RandomCount::parse(words);
    _ = scan::Options::parse(words);
    _ = sort::Options::parse(words, true);
    _ = stream::Options::parse(words);
}
