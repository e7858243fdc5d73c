//! Every hash command, as it is timed.

use crate::batch::{Args, Expect};
use crate::data::At;
use crate::step::{Case, Pick, Reach, Step};

pub fn named(name: &str) -> Case {
    *CASES.iter().find(|case| case.name == name).expect("the case exists")
}

/// A case that names one field.
pub const fn one(name: &'static str, step: fn(&Pick) -> Step) -> Case {
    Case { name, reach: Reach::Fields(1), step }
}

pub const fn twenty(name: &'static str, step: fn(&Pick) -> Step) -> Case {
    Case { name, reach: Reach::Fields(20), step }
}

const fn whole(name: &'static str, step: fn(&Pick) -> Step) -> Case {
    Case { name, reach: Reach::Hash, step }
}

pub const CASES: &[Case] = &[
    one("hexpire", |p| retime(p, "HEXPIRE", p.ttl_ms / 1000)),
    one("hpexpire", |p| retime(p, "HPEXPIRE", p.ttl_ms)),
    twenty("hpexpire-20", |p| retime(p, "HPEXPIRE", p.ttl_ms)),
    one("hexpireat", |p| retime(p, "HEXPIREAT", (p.now_ms + p.ttl_ms) / 1000)),
    one("hpexpireat", |p| retime(p, "HPEXPIREAT", p.now_ms + p.ttl_ms)),
    one("httl", |p| Step::new(args!["HTTL", p.key, p.listed()], p.time_left(p.now_ms, 1000))),
    one("hpttl", |p| Step::new(args!["HPTTL", p.key, p.listed()], p.time_left(p.now_ms, 1))),
    one("hexpiretime", |p| Step::new(args!["HEXPIRETIME", p.key, p.listed()], p.time_left(0, 1000))),
    one("hpexpiretime", |p| Step::new(args!["HPEXPIRETIME", p.key, p.listed()], p.old_deadline().times(1))),
    one("hpersist", |p| {
        Step::new(args!["HPERSIST", p.key, p.listed()], p.codes(p.deadline().map_or(-1, |_| 1))).leaving(
            p,
            Expect::bulk(p.value.clone()),
            Expect::int(-1),
        )
    }),
    one("hsetex", hsetex),
    twenty("hsetex-20", hsetex),
    one("hsetex-new", |p| {
        let command = args!["HSETEX", p.key, "PX", p.ttl_ms, "FIELDS", "1", p.new_name(), p.new_value()];
        Step::new(command, Expect::int(1)).adding(p, p.new_deadline())
    }),
    one("hgetex", |p| {
        Step::new(args!["HGETEX", p.key, "PX", p.ttl_ms, p.listed()], p.values()).leaving(
            p,
            Expect::bulk(p.value.clone()),
            p.new_deadline(),
        )
    }),
    one("hgetdel", |p| Step::new(args!["HGETDEL", p.key, p.listed()], p.values()).deleting(p)),
    one("hset", |p| overwrite(p, "HSET", Expect::int(0))),
    one("hmset", |p| overwrite(p, "HMSET", Expect::status("OK"))),
    one("hsetnx", |p| {
        Step::new(args!["HSETNX", p.key, p.new_name(), p.new_value()], Expect::int(1)).adding(p, Expect::int(-1))
    }),
    one("hget", |p| Step::new(args!["HGET", p.key, p.name], Expect::bulk(p.value.clone()))),
    one("hget-missing", |p| Step::new(args!["HGET", p.key, p.new_name()], Expect::NIL)),
    twenty("hmget-20", |p| Step::new(args!["HMGET", p.key, p.names()], p.values())),
    one("hdel", |p| Step::new(args!["HDEL", p.key, p.name], Expect::int(1)).deleting(p)),
    one("hlen", |p| Step::new(args!["HLEN", p.key], Expect::int(p.size()))),
    one("hstrlen", |p| Step::new(args!["HSTRLEN", p.key, p.name], Expect::int(p.value.len() as i64))),
    one("hexists", |p| Step::new(args!["HEXISTS", p.key, p.name], Expect::int(1))),
    whole("hkeys", |p| Step::new(args!["HKEYS", p.key], Expect::unordered(1, all(p).map(|at| p.data.name(at))))),
    whole("hvals", |p| Step::new(args!["HVALS", p.key], Expect::unordered(1, all(p).map(|at| p.data.value(at))))),
    whole("hgetall", |p| Step::new(args!["HGETALL", p.key], all_pairs(p))),
    // One call for the whole hash, since servers return different amounts for a small COUNT.
    whole("hscan", |p| {
        let reply = Expect::Each(vec![Expect::bulk("0"), all_pairs(p)]);
        Step::new(args!["HSCAN", p.key, "0", "COUNT", 10 * p.size()], reply)
    }),
    one("hincrby", |p| increment(p, args!["HINCRBY", p.key, p.name, "1"], Expect::int(42), "42")),
    one("hincrbyfloat", |p| increment(p, args!["HINCRBYFLOAT", p.key, p.name, "0.5"], Expect::bulk("41.5"), "41.5")),
    one("hrandfield", |p| Step::new(args!["HRANDFIELD", p.key], Expect::Something)),
    one("hrandfield-5", |p| Step::new(args!["HRANDFIELD", p.key, "-5", "WITHVALUES"], Expect::Something.times(10))),
    one("type", |p| Step::new(args!["TYPE", p.key], Expect::status("hash"))),
    one("object-encoding", |p| Step::new(args!["OBJECT", "ENCODING", p.key], Expect::Something)),
    one("scan-type", |_| Step::new(args!["SCAN", "0", "TYPE", "hash"], Expect::Something.times(2))),
    one("sort-get", |p| {
        let list = own_key(p, "ids");
        let (prefix, id) = p.key.split_at("user:".len());
        let pattern = [prefix.as_bytes(), b"*->", &p.name].concat();
        Step::new(args!["SORT_RO", list, "GET", pattern], p.values())
            .given(args!["RPUSH", list, id])
            .undone_by(args!["DEL", list])
    }),
];

/// A key that no other pick of the round has.
pub fn own_key(p: &Pick, prefix: &str) -> String {
    format!("{prefix}:{}:{}", p.fields[0].hash, p.fields[0].field)
}

/// A command that adds to a counter of 41, and keeps its TTL.
pub fn increment(p: &Pick, command: Args, reply: Expect, sum: &str) -> Step {
    Step::new(command, reply).given(args!["HSETEX", p.key, "KEEPTTL", "FIELDS", "1", p.name, "41"]).leaving(
        p,
        Expect::bulk(sum),
        p.old_deadline(),
    )
}

fn retime(p: &Pick, command: &str, time: i64) -> Step {
    Step::new(args![command, p.key, time, p.listed()], p.codes(1)).leaving(
        p,
        Expect::bulk(p.value.clone()),
        p.new_deadline(),
    )
}

fn hsetex(p: &Pick) -> Step {
    let pairs: Args = p.fields.iter().flat_map(|&at| [p.data.name(at), p.data.value(p.data.stranger(at))]).collect();
    Step::new(args!["HSETEX", p.key, "PX", p.ttl_ms, "FIELDS", p.fields.len(), pairs], Expect::int(1)).leaving(
        p,
        Expect::bulk(p.new_value()),
        p.new_deadline(),
    )
}

fn overwrite(p: &Pick, command: &str, reply: Expect) -> Step {
    Step::new(args![command, p.key, p.name, p.new_value()], reply).leaving(
        p,
        Expect::bulk(p.new_value()),
        Expect::int(-1),
    )
}

fn all(p: &Pick) -> impl Iterator<Item = At> {
    p.data.fields_of(p.fields[0].hash)
}

fn all_pairs(p: &Pick) -> Expect {
    Expect::unordered(2, all(p).flat_map(|at| [p.data.name(at), p.data.value(at)]))
}
