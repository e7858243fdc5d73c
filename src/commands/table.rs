//! The one table of commands. It feeds registration, the `HFE` container, the filter, the ACL check and the help.

use std::ffi::CStr;

use super::args::Unit;
use super::{
    Call, Result, atomic, conditional, expiring, export, help, increx, keys, read, scan, sort, stream, syntax, ttl,
    write,
};
use crate::host::{Arg, ArgDoc, CommandDoc, KeyFlags, Keys};

pub struct Command {
    pub doc: CommandDoc,
    pub family: Family,
    pub route: Route,
    pub(super) plain: Plain,
    /// For one of our own, the host's commands that are most like it, in case the first is renamed or disabled.
    pub(super) nearest: &'static [&'static CStr],
    /// For keys whose place or use depends on the arguments. It is given the words from the name on.
    pub(super) find_keys: Option<fn(&[Arg], ReportKey)>,
    pub(super) run: Handler,
}

type Handler = fn(&Call) -> Result<()>;
pub(super) type ReportKey<'a> = &'a mut dyn FnMut(usize, KeyFlags);

/// The names that a command is registered under.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Every host has the name, so ours is `HFE name`.
    Host,
    /// `HFE name`, and the name itself where the host lacks it.
    FieldTtl,
    /// The name, where the host lacks it.
    Backport,
    /// The name.
    Own,
    Help,
}

/// When the filter sends the host's command of this name to us.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Never,
    /// Its key may be a `timedhash`.
    Key,
    /// The same, or it has `NOVALUES` that the host lacks, or one of our cursors.
    HashScan,
    /// The same as `Key`, for the subcommand `ENCODING`.
    Encoding,
    /// It asks for hashes, and there may be a `timedhash`.
    Scan,
    /// It names hash fields, and there may be a `timedhash`.
    Sort,
    /// It names a db, on a host whose keyspace events switch dbs.
    Copy,
}

/// What serves a key that is no `timedhash`.
#[derive(Clone, Copy)]
pub(super) enum Plain {
    /// The host's own command.
    Forward,
    /// Our handler, which is faster, unless the host's hashes have TTLs.
    Handle,
    /// Our handler.
    Custom,
}

/// A set of places in [`COMMANDS`].
#[derive(Clone, Copy)]
pub(super) struct CommandSet(u64);

impl CommandSet {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn contains(self, index: usize) -> bool {
        self.0 >> index & 1 != 0
    }

    pub fn insert(&mut self, index: usize) {
        self.0 |= 1 << index;
    }
}

// Each command takes two of the host layer's hundred entry points.
const _: () = assert!(COMMANDS.len() <= 50);

/// Flags, ACL categories, and the nearest of the host's commands.
#[derive(Clone, Copy)]
struct Class(&'static CStr, &'static CStr, &'static [&'static CStr]);

const READS: Class = Class(c"readonly fast", c"read hash fast", &[c"hget", c"hmget"]);
const LISTS: Class = Class(c"readonly", c"read hash slow", &[c"hget", c"hmget"]);
const WRITES: Class = Class(c"write fast", c"write hash fast", &[c"hdel", c"hset"]);
const GROWS: Class = Class(c"write deny-oom fast", c"write hash fast", &[c"hdel", c"hset"]);
const DELETES_ENTRIES: Class = Class(c"write fast", c"write stream fast", &[c"xdel", c"xadd"]);

const fn first(use_: KeyFlags, more: KeyFlags) -> [(usize, KeyFlags); 1] {
    [(1, use_.union(more))]
}

const PEEK: Keys = &[(1, KeyFlags::RO)];
const READ: Keys = &first(KeyFlags::RO, KeyFlags::ACCESS);
const UPDATE: Keys = &first(KeyFlags::RW, KeyFlags::UPDATE);
const INSERT: Keys = &first(KeyFlags::RW, KeyFlags::INSERT);
const DELETE: Keys = &first(KeyFlags::RW, KeyFlags::DELETE);
const READ_UPDATE: Keys = &first(UPDATE[0].1, KeyFlags::ACCESS);
const READ_DELETE: Keys = &first(DELETE[0].1, KeyFlags::ACCESS);
const READ_AND_OVERWRITE: Keys = &[READ[0], (2, KeyFlags::OW.union(KeyFlags::UPDATE))];

const RANDOM: &CStr = c"nondeterministic_output";
const ANY_ORDER: &CStr = c"nondeterministic_output_order";

impl Family {
    const fn has(self, name: &'static CStr, arity: i32, class: Class, keys: Keys, run: Handler) -> Command {
        let Class(flags, categories, nearest) = class;
        Command {
            doc: CommandDoc { name, arity, flags, categories, keys, ..CONTAINER },
            family: self,
            route: if matches!(self, Self::Host | Self::FieldTtl) { Route::Key } else { Route::Never },
            plain: if matches!(self, Self::Host | Self::FieldTtl) { Plain::Forward } else { Plain::Custom },
            nearest: if matches!(self, Self::Host) { &[] } else { nearest },
            find_keys: None,
            run,
        }
    }
}

impl Command {
    const fn docs(self, args: &'static [ArgDoc], complexity: &'static CStr, summary: &'static CStr) -> Self {
        Self { doc: CommandDoc { args, complexity, summary, ..self.doc }, ..self }
    }

    const fn tips(self, tips: &'static CStr) -> Self {
        Self { doc: CommandDoc { tips, ..self.doc }, ..self }
    }

    const fn by_handle(self) -> Self {
        Self { plain: Plain::Handle, ..self }
    }

    const fn routed(self, route: Route, plain: Plain) -> Self {
        Self { route, plain, ..self }
    }

    const fn keys_from(self, find_keys: fn(&[Arg], ReportKey)) -> Self {
        Self { find_keys: Some(find_keys), ..self }
    }
}

pub(super) const CONTAINER: CommandDoc = CommandDoc {
    name: c"hfe",
    arity: -2,
    flags: c"",
    categories: c"",
    tips: c"",
    keys: &[],
    summary: c"The hash commands under the module's own name.",
    complexity: c"",
    args: &[],
};

const ONE: &CStr = c"O(1)";
const NAMED: &CStr = c"O(N) where N is the number of fields given";
const ALL: &CStr = c"O(N) where N is the size of the hash";
const RETURNED: &CStr = c"O(N) where N is the number of items returned";
const SORTING: &CStr = c"O(N log N) where N is the number of elements";
const ENTRIES: &CStr = c"O(N*G) for N entries and G consumer groups";

use Family::{Backport, FieldTtl, Help, Host, Own};

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    FieldTtl.has(c"hexpire", -6, WRITES, UPDATE, |call| ttl::expire(call, Unit::EX))
        .docs(syntax::HEXPIRE, NAMED, c"Gives fields a TTL in seconds."),
    FieldTtl.has(c"hpexpire", -6, WRITES, UPDATE, |call| ttl::expire(call, Unit::PX))
        .docs(syntax::HPEXPIRE, NAMED, c"Gives fields a TTL in milliseconds."),
    FieldTtl.has(c"hexpireat", -6, WRITES, UPDATE, |call| ttl::expire(call, Unit::EXAT))
        .docs(syntax::HEXPIREAT, NAMED, c"Gives fields a deadline in Unix seconds."),
    FieldTtl.has(c"hpexpireat", -6, WRITES, UPDATE, |call| ttl::expire(call, Unit::PXAT))
        .docs(syntax::HPEXPIREAT, NAMED, c"Gives fields a deadline in Unix milliseconds."),
    FieldTtl.has(c"httl", -5, READS, READ, |call| ttl::time(call, Unit::EX)).tips(RANDOM)
        .docs(syntax::FIELD_LIST, NAMED, c"Returns the TTLs of fields in seconds."),
    FieldTtl.has(c"hpttl", -5, READS, READ, |call| ttl::time(call, Unit::PX)).tips(RANDOM)
        .docs(syntax::FIELD_LIST, NAMED, c"Returns the TTLs of fields in milliseconds."),
    FieldTtl.has(c"hexpiretime", -5, READS, READ, |call| ttl::time(call, Unit::EXAT))
        .docs(syntax::FIELD_LIST, NAMED, c"Returns the deadlines of fields in Unix seconds."),
    FieldTtl.has(c"hpexpiretime", -5, READS, READ, |call| ttl::time(call, Unit::PXAT))
        .docs(syntax::FIELD_LIST, NAMED, c"Returns the deadlines of fields in Unix milliseconds."),
    FieldTtl.has(c"hpersist", -5, WRITES, UPDATE, ttl::hpersist)
        .docs(syntax::FIELD_LIST, NAMED, c"Drops the TTLs of fields."),
    FieldTtl.has(c"hsetex", -6, GROWS, UPDATE, expiring::hsetex)
        .docs(syntax::HSETEX, NAMED, c"Sets fields together with their TTL."),
    FieldTtl.has(c"hgetex", -5, WRITES, READ_UPDATE, expiring::hgetex)
        .docs(syntax::HGETEX, NAMED, c"Returns the values of fields, and sets or drops their TTL."),
    FieldTtl.has(c"hgetdel", -5, WRITES, READ_DELETE, expiring::hgetdel)
        .docs(syntax::FIELD_LIST, NAMED, c"Returns the values of fields, and deletes them."),

    Host.has(c"hset", -4, GROWS, UPDATE, write::hset).by_handle()
        .docs(syntax::HSET, NAMED, c"Sets fields, which lose any TTL."),
    Host.has(c"hmset", -4, GROWS, UPDATE, write::hmset).by_handle()
        .docs(syntax::HSET, NAMED, c"Sets fields, which lose any TTL."),
    Host.has(c"hsetnx", 4, GROWS, INSERT, write::hsetnx)
        .docs(syntax::HSETNX, ONE, c"Sets a field that does not exist."),
    Host.has(c"hdel", -3, WRITES, DELETE, write::hdel)
        .docs(syntax::MANY_FIELDS, NAMED, c"Deletes fields."),
    Host.has(c"hincrby", 4, GROWS, READ_UPDATE, write::hincrby)
        .docs(syntax::HINCRBY, ONE, c"Adds an integer to a field, which keeps its TTL."),
    Host.has(c"hincrbyfloat", 4, GROWS, READ_UPDATE, write::hincrbyfloat)
        .docs(syntax::HINCRBYFLOAT, ONE, c"Adds a number to a field, which keeps its TTL."),
    Host.has(c"hget", 3, READS, READ, read::hget).by_handle()
        .docs(syntax::ONE_FIELD, ONE, c"Returns the value of a field."),
    Host.has(c"hmget", -3, READS, READ, read::hmget).by_handle()
        .docs(syntax::MANY_FIELDS, NAMED, c"Returns the values of fields."),
    Host.has(c"hexists", 3, READS, PEEK, read::hexists).by_handle()
        .docs(syntax::ONE_FIELD, ONE, c"Says whether a field exists."),
    Host.has(c"hstrlen", 3, READS, PEEK, read::hstrlen)
        .docs(syntax::ONE_FIELD, ONE, c"Returns the length of a field's value."),
    Host.has(c"hlen", 2, READS, PEEK, read::hlen)
        .docs(syntax::ONE_KEY, c"O(N) where N is the number of expired fields that await the sweep", c"Counts the fields."),
    Host.has(c"hkeys", 2, LISTS, READ, read::hkeys).tips(ANY_ORDER)
        .docs(syntax::ONE_KEY, ALL, c"Returns all field names."),
    Host.has(c"hvals", 2, LISTS, READ, read::hvals).tips(ANY_ORDER)
        .docs(syntax::ONE_KEY, ALL, c"Returns all values."),
    Host.has(c"hgetall", 2, LISTS, READ, read::hgetall).tips(ANY_ORDER)
        .docs(syntax::ONE_KEY, ALL, c"Returns all fields with their values."),
    Host.has(c"hrandfield", -2, LISTS, READ, read::hrandfield).tips(RANDOM)
        .docs(syntax::HRANDFIELD, RETURNED, c"Returns random fields."),
    Host.has(c"hscan", -3, LISTS, READ, scan::hscan).tips(RANDOM).routed(Route::HashScan, Plain::Custom)
        .docs(syntax::HSCAN, RETURNED, c"Returns the next fields of a scan."),

    Host.has(c"type", 2, Class(c"readonly fast", c"keyspace read fast", &[]), PEEK, keys::kind)
        .docs(syntax::ONE_KEY, ONE, c"Returns the type of a key, which is hash for a timedhash."),
    Host.has(c"object", 3, Class(c"readonly", c"keyspace read slow", &[]), &[(2, KeyFlags::RO)], keys::object)
        .tips(RANDOM).routed(Route::Encoding, Plain::Forward)
        .docs(syntax::OBJECT, ONE, c"Returns the encoding of a key."),
    Host.has(c"scan", -2, Class(c"readonly", c"keyspace read slow", &[]), &[], scan::scan)
        .tips(RANDOM).routed(Route::Scan, Plain::Custom)
        .docs(syntax::SCAN, RETURNED, c"Returns the next keys of a scan, in which a timedhash is a hash."),
    Host.has(c"sort", -2, Class(c"write deny-oom getkeys-api", c"write set sortedset list slow dangerous", &[]), &[],
        |call| sort::sort(call, true))
        .keys_from(sort::find_keys).routed(Route::Sort, Plain::Custom)
        .docs(syntax::SORT, SORTING, c"Sorts a list or a set, with patterns that see into a timedhash."),
    Host.has(c"sort_ro", -2, Class(c"readonly", c"read set sortedset list slow dangerous", &[]), READ,
        |call| sort::sort(call, false))
        .routed(Route::Sort, Plain::Custom)
        .docs(syntax::SORT_RO, SORTING, c"The same as SORT, without STORE."),
    Host.has(c"persist", 2, Class(c"write fast", c"keyspace write fast", &[]), UPDATE, keys::persist)
        .routed(Route::Never, Plain::Custom)
        .docs(syntax::ONE_KEY, ONE, c"Drops the TTL of a key."),
    Host.has(c"copy", -3, Class(c"write deny-oom", c"keyspace write slow", &[]),
        READ_AND_OVERWRITE, keys::copy)
        .routed(Route::Copy, Plain::Custom)
        .docs(syntax::COPY, c"O(N) where N is the size of the value", c"Copies a key."),

    Own.has(c"hfe.increx", -3, GROWS, READ_UPDATE, increx::increx)
        .docs(syntax::INCREX, ONE, c"Adds to a field within bounds, and sets its TTL."),
    Own.has(c"hfe.set", -4, GROWS, READ_UPDATE, atomic::set)
        .docs(syntax::SET, c"O(1), or O(log N) for each field that MAXLEN removes",
            c"Sets a field on a condition, with a TTL and a cap on the hash's size."),
    Own.has(c"hfe.delex", -3, WRITES, READ_DELETE, atomic::delex)
        .docs(syntax::FIELD_DELEX, ONE, c"Deletes a field on a condition on its value."),
    Own.has(c"hfe.get", -5, READS, READ, atomic::get)
        .docs(syntax::FIELD_LIST, NAMED, c"Returns the values of fields with their deadlines."),
    Own.has(c"hfe.next", -2, READS, READ, atomic::next)
        .docs(syntax::NEXT, c"O(log N) for each field returned", c"Returns the fields that expire next."),
    Own.has(c"hfe.export", -2, Class(c"write deny-oom", c"write hash slow", &[c"hdel", c"hset"]), UPDATE, export::export)
        .docs(syntax::EXPORT, ALL, c"Turns a timedhash back into the server's own hash."),
    Own.has(c"hfe.exportall", -1, Class(c"write deny-oom", c"keyspace write slow dangerous", &[c"flushall", c"swapdb"]), &[],
        export::export_all)
        .tips(c"request_policy:all_shards response_policy:all_succeeded")
        .docs(syntax::EXPORTALL, ONE, c"Starts to export every timedhash in the background."),

    Backport.has(c"delex", -2, Class(c"write fast", c"write string fast", &[c"del", c"unlink"]), DELETE, conditional::delex)
        .docs(syntax::DELEX, c"O(N) where N is the length of the value", c"Deletes a key on a condition on its value."),
    Backport.has(c"digest", 2, Class(c"readonly fast", c"read string fast", &[c"get", c"mget"]), READ, conditional::digest)
        .docs(syntax::ONE_KEY, c"O(N) where N is the length of the value", c"Returns the XXH3 digest of a string."),
    Backport.has(c"xdelex", -5, DELETES_ENTRIES, DELETE, stream::xdelex)
        .docs(syntax::XDELEX, ENTRIES, c"Deletes stream entries, with regard to consumer groups."),
    Backport.has(c"xackdel", -6, DELETES_ENTRIES, DELETE, stream::xackdel)
        .docs(syntax::XACKDEL, ENTRIES, c"Acknowledges stream entries and deletes them."),

    Help.has(c"help", 1, Class(c"allow-loading allow-stale", c"slow", &[]), &[], help::help)
        .docs(&[], ONE, c"Lists the commands."),
];
