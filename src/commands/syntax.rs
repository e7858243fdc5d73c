//! The arguments of each command, as `COMMAND DOCS` and `HFE HELP` show them.

use std::ffi::CStr;

use crate::host::ArgDoc;
use crate::host::ArgKind::{self, Block, Double, Integer, Key, OneOf, Pattern, Text, Token, UnixTime};

type Args = &'static [ArgDoc];

const fn arg(name: &'static CStr, kind: ArgKind) -> ArgDoc {
    ArgDoc { name, kind, token: None, optional: false, multiple: false }
}

const fn after(token: &'static CStr, arg: ArgDoc) -> ArgDoc {
    ArgDoc { token: Some(token), ..arg }
}

const fn word(token: &'static CStr) -> ArgDoc {
    after(token, arg(token, Token))
}

const fn maybe(arg: ArgDoc) -> ArgDoc {
    ArgDoc { optional: true, ..arg }
}

const fn many(arg: ArgDoc) -> ArgDoc {
    ArgDoc { multiple: true, ..arg }
}

const fn one_of(name: &'static CStr, choices: Args) -> ArgDoc {
    maybe(arg(name, OneOf(choices)))
}

const KEY: ArgDoc = arg(c"key", Key);
const FIELD: ArgDoc = arg(c"field", Text);
const VALUE: ArgDoc = arg(c"value", Text);
const PAIRS: ArgDoc = many(arg(c"data", Block(&[FIELD, VALUE])));
const NUMFIELDS: ArgDoc = arg(c"numfields", Integer);
const FIELDS: ArgDoc = after(c"FIELDS", arg(c"fields", Block(&[NUMFIELDS, many(FIELD)])));
const CURSOR: ArgDoc = arg(c"cursor", Integer);
const MATCH: ArgDoc = maybe(after(c"MATCH", arg(c"pattern", Pattern)));
const COUNT: ArgDoc = maybe(after(c"COUNT", arg(c"count", Integer)));
const IFEQ: ArgDoc = after(c"IFEQ", arg(c"ifeq-value", Text));
const IFNE: ArgDoc = after(c"IFNE", arg(c"ifne-value", Text));
const DROPTTL: ArgDoc = maybe(word(c"DROPTTL"));

const SECONDS: ArgDoc = arg(c"seconds", Integer);
const MILLISECONDS: ArgDoc = arg(c"milliseconds", Integer);
const UNIX_SECONDS: ArgDoc = arg(c"unix-time-seconds", UnixTime);
const UNIX_MILLISECONDS: ArgDoc = arg(c"unix-time-milliseconds", UnixTime);
const TTL_CONDITION: ArgDoc = one_of(c"condition", &[word(c"NX"), word(c"XX"), word(c"GT"), word(c"LT")]);

const fn expiry_or(other: &'static CStr) -> [ArgDoc; 5] {
    [
        after(c"EX", SECONDS),
        after(c"PX", MILLISECONDS),
        after(c"EXAT", UNIX_SECONDS),
        after(c"PXAT", UNIX_MILLISECONDS),
        word(other),
    ]
}

const EXPIRY_OR_KEEPTTL: ArgDoc = one_of(c"expiration", &expiry_or(c"KEEPTTL"));
const EXPIRY_OR_PERSIST: ArgDoc = one_of(c"expiration", &expiry_or(c"PERSIST"));

pub const ONE_KEY: Args = &[KEY];
pub const ONE_FIELD: Args = &[KEY, FIELD];
pub const MANY_FIELDS: Args = &[KEY, many(FIELD)];
pub const FIELD_LIST: Args = &[KEY, FIELDS];
pub const HSET: Args = &[KEY, PAIRS];
pub const HSETNX: Args = &[KEY, FIELD, VALUE];
pub const HINCRBY: Args = &[KEY, FIELD, arg(c"increment", Integer)];
pub const HINCRBYFLOAT: Args = &[KEY, FIELD, arg(c"increment", Double)];
pub const HRANDFIELD: Args =
    &[KEY, maybe(arg(c"options", Block(&[arg(c"count", Integer), maybe(word(c"WITHVALUES"))])))];
pub const HSCAN: Args = &[KEY, CURSOR, MATCH, COUNT, maybe(word(c"NOVALUES"))];

pub const HEXPIRE: Args = &[KEY, SECONDS, TTL_CONDITION, FIELDS];
pub const HPEXPIRE: Args = &[KEY, MILLISECONDS, TTL_CONDITION, FIELDS];
pub const HEXPIREAT: Args = &[KEY, UNIX_SECONDS, TTL_CONDITION, FIELDS];
pub const HPEXPIREAT: Args = &[KEY, UNIX_MILLISECONDS, TTL_CONDITION, FIELDS];
pub const HGETEX: Args = &[KEY, EXPIRY_OR_PERSIST, FIELDS];
pub const HSETEX: Args = &[
    KEY,
    one_of(c"condition", &[word(c"FNX"), word(c"FXX")]),
    EXPIRY_OR_KEEPTTL,
    after(c"FIELDS", arg(c"fields", Block(&[NUMFIELDS, PAIRS]))),
];

pub const OBJECT: Args = &[word(c"ENCODING"), KEY];
pub const SCAN: Args = &[CURSOR, MATCH, COUNT, maybe(after(c"TYPE", arg(c"type", Text)))];
pub const COPY: Args = &[
    arg(c"source", Key),
    arg(c"destination", Text),
    maybe(after(c"DB", arg(c"db", Integer))),
    maybe(word(c"REPLACE")),
];
pub const SORT: Args = &[
    arg(c"key", Text),
    maybe(after(c"BY", arg(c"by-pattern", Pattern))),
    maybe(after(c"LIMIT", arg(c"limit", Block(&[arg(c"offset", Integer), arg(c"count", Integer)])))),
    maybe(many(after(c"GET", arg(c"get-pattern", Pattern)))),
    one_of(c"order", &[word(c"ASC"), word(c"DESC")]),
    maybe(word(c"ALPHA")),
    maybe(after(c"STORE", arg(c"destination", Text))),
];
pub const SORT_RO: Args = SORT.split_at(SORT.len() - 1).0;

pub const INCREX: Args = &[
    KEY,
    FIELD,
    one_of(c"increment", &[after(c"BYINT", arg(c"integer", Integer)), after(c"BYFLOAT", arg(c"float", Double))]),
    maybe(after(c"LBOUND", arg(c"lowerbound", Text))),
    maybe(after(c"UBOUND", arg(c"upperbound", Text))),
    maybe(word(c"SATURATE")),
    EXPIRY_OR_PERSIST,
    maybe(word(c"ENX")),
];
pub const SET: Args = &[
    KEY,
    FIELD,
    VALUE,
    one_of(c"condition", &[word(c"NX"), word(c"XX"), IFEQ, IFNE]),
    maybe(word(c"GET")),
    EXPIRY_OR_KEEPTTL,
    maybe(after(c"MAXLEN", arg(c"count", Integer))),
];
pub const FIELD_DELEX: Args = &[KEY, FIELD, one_of(c"condition", &[IFEQ, IFNE])];
pub const NEXT: Args = &[KEY, COUNT];
pub const EXPORT: Args = &[KEY, DROPTTL];
pub const EXPORTALL: Args = &[DROPTTL];

const IFDEQ: ArgDoc = after(c"IFDEQ", arg(c"ifdeq-digest", Integer));
const IFDNE: ArgDoc = after(c"IFDNE", arg(c"ifdne-digest", Integer));
const REFERENCES: ArgDoc = one_of(c"condition", &[word(c"KEEPREF"), word(c"DELREF"), word(c"ACKED")]);
const IDS: ArgDoc = after(c"IDS", arg(c"ids", Block(&[arg(c"numids", Integer), many(arg(c"id", Text))])));

pub const DELEX: Args = &[KEY, one_of(c"condition", &[IFEQ, IFNE, IFDEQ, IFDNE])];
pub const XDELEX: Args = &[KEY, REFERENCES, IDS];
pub const XACKDEL: Args = &[KEY, arg(c"group", Text), REFERENCES, IDS];
