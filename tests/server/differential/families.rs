//! The commands that random traffic is drawn from. A new command is one more entry here.

use super::generator::{Args, FAR, Family, Generator, number};

/// The hash commands that every host has.
pub const ORDINARY: &[Family] = &[
    |g| vec![g.keyword("HSET"), g.key(), g.pairs()],
    |g| vec![g.keyword("HSET HMSET"), g.key(), g.pairs()],
    |g| vec![g.keyword("HSETNX"), g.key(), g.field(), g.value()],
    |g| vec![g.keyword("HGET HSTRLEN HEXISTS"), g.key(), g.field()],
    |g| vec![g.keyword("HMGET"), g.key(), g.fields()],
    |g| vec![g.keyword("HDEL"), g.key(), g.fields()],
    |g| vec![g.keyword("HLEN HKEYS HVALS HGETALL TYPE"), g.key()],
    |g| {
        let by = g.one_of("0 1 -7 300 9223372036854775807 -9223372036854775808");
        vec![g.keyword("HINCRBY"), g.key(), g.field(), by]
    },
    |g| {
        let by = g.one_of("0 0.1 -2.5 3.0e-5 1e17 1e-30 1e400 0x10 .5 nan");
        vec![g.keyword("HINCRBYFLOAT"), g.key(), g.field(), by]
    },
    |g| {
        let count = g.maybe(|g| vec![g.one_of("0 1 3 40 5000 -1 -9"), g.flag("WITHVALUES")]);
        vec![g.keyword("HRANDFIELD"), g.key(), count]
    },
    |g| hscan(g, Args::new()),
];

/// What hosts before Redis 7.4 lack.
pub const FIELD_TTLS: &[Family] = &[
    hexpire,
    hexpire,
    hexpire,
    hsetex,
    hsetex,
    |g| {
        let parts = vec![g.expiry_or("PERSIST"), g.field_block()];
        vec![g.keyword("HGETEX"), g.key(), g.any_order(parts)]
    },
    |g| vec![g.keyword("HTTL HPTTL"), g.key(), g.field_block()],
    |g| {
        let name = g.keyword("HEXPIRETIME HPEXPIRETIME");
        vec![name, g.key(), g.field_block()]
    },
    |g| vec![g.keyword("HPERSIST"), g.key(), g.field_block()],
    |g| vec![g.keyword("HGETDEL"), g.key(), g.field_block()],
    |g| {
        let no_values = g.keyword("NOVALUES");
        hscan(g, no_values)
    },
];

/// The host's own commands on whole keys. `APPEND` leaves a key of the wrong type behind.
pub const WHOLE_KEYS: &[Family] = &[
    |g| vec![g.keyword("DEL UNLINK EXISTS PERSIST PEXPIRETIME"), g.key()],
    |g| match g.rng.u8(..5) {
        0 => vec![g.keyword("RENAME RENAMENX"), g.key(), g.key()],
        1 => vec![g.keyword("COPY"), g.key(), g.key(), g.flag("REPLACE")],
        2 => vec![g.keyword("APPEND"), g.key(), g.value()],
        3 => vec![g.keyword("DEL"), g.key()],
        _ => vec![g.keyword("PEXPIREAT"), g.key(), number(FAR)],
    },
];

/// Inputs that hosts answer differently on their own hashes.
pub const HOST_SPECIFIC: &[Family] = &[
    |g| {
        let cursor = g.one_of("'' x -1 +0 00 ' 0' '0 ' 18446744073709551615 18446744073709551616");
        vec![g.keyword("HSCAN"), g.key(), cursor]
    },
    |g| {
        let by = g.one_of("inf -inf 1e4932 1e5000");
        vec![g.keyword("HINCRBYFLOAT"), g.key(), g.field(), by]
    },
];

fn hexpire(g: &mut Generator) -> Vec<Args> {
    let [name, time] = g.timed(["HEXPIRE", "HPEXPIRE", "HEXPIREAT", "HPEXPIREAT"]);
    let parts = vec![g.flag("NX XX GT LT"), g.field_block()];
    vec![name, g.key(), time, g.any_order(parts)]
}

fn hsetex(g: &mut Generator) -> Vec<Args> {
    let parts = vec![g.flag("FNX FXX"), g.expiry_or("KEEPTTL"), g.pair_block()];
    vec![g.keyword("HSETEX"), g.key(), g.any_order(parts)]
}

/// The count is high enough for one call to cover the hash.
fn hscan(g: &mut Generator, option: Args) -> Vec<Args> {
    let pattern = g.maybe(|g| {
        let pieces = (0..g.rng.u8(..6)).flat_map(|_| g.one_of(r"* * * ? f a 1 7 [ ] ^ - '\' [1-5]"));
        let pattern = pieces.flatten().collect();
        vec![g.keyword("MATCH"), vec![pattern]]
    });
    let count = [g.keyword("COUNT"), number(100_000)].concat();
    let options = g.any_order(vec![pattern, count, option]);
    vec![g.keyword("HSCAN"), g.key(), number(0), options]
}
