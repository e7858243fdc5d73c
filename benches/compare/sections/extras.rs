//! The commands that older hosts lack, against Redis 8.8: its own where it has one, and otherwise a script.

use super::scale::growth;
use crate::batch::Expect;
use crate::cases::{increment, one, own_key};
use crate::data::{HOUR_MS, Shape};
use crate::figure::{Target, Unit, Who};
use crate::run::Run;
use crate::stage::{Context, Loaded};
use crate::step::{Case, Pick, Step};

const CALLS: usize = 10_000;

const NEXT: Case = one("next", |p| {
    let field = Expect::Each(vec![Expect::Something, Expect::Something, Expect::int(soonest(p))]);
    with_soonest(p, Step::new(args!["HFE.NEXT", p.key], field.times(1))).leaving(
        p,
        Expect::bulk(p.value.clone()),
        Expect::int(soonest(p)),
    )
});

const SET_MAXLEN: Case = one("set-maxlen", |p| {
    let command = args!["HFE.SET", p.key, p.new_name(), p.new_value(), "PX", p.ttl_ms, "MAXLEN", p.size()];
    with_soonest(p, Step::new(command, Expect::status("OK"))).adding(p, p.new_deadline()).deleting(p)
});

/// Each script does only what its case needs, with as few calls as we could find.
const SCRIPTED: [(Case, &str); 7] = [
    (
        one("increx", |p| {
            let command = args!["HFE.INCREX", p.key, p.name, "BYINT", "1", "UBOUND", "100", "PX", p.ttl_ms, "ENX"];
            increment(p, command, Expect::Each(vec![Expect::int(42), Expect::int(1)]), "42")
        }),
        "local old, by = tonumber(redis.call('HGET', KEYS[1], ARGV[1]) or 0), tonumber(ARGV[2])
         if old + by > tonumber(ARGV[3]) then return {old, 0} end
         local new = redis.call('HINCRBY', KEYS[1], ARGV[1], ARGV[2])
         redis.call('HPEXPIRE', KEYS[1], ARGV[4], 'NX', 'FIELDS', '1', ARGV[1])
         return {new, by}",
    ),
    (
        one("set-ifeq", |p| {
            let command = args!["HFE.SET", p.key, p.name, p.new_value(), "IFEQ", p.value, "PX", p.ttl_ms];
            Step::new(command, Expect::status("OK")).leaving(p, Expect::bulk(p.new_value()), p.new_deadline())
        }),
        "if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[3] then return false end
         redis.call('HSETEX', KEYS[1], 'PX', ARGV[4], 'FIELDS', '1', ARGV[1], ARGV[2])
         return {ok = 'OK'}",
    ),
    (
        one("set-get", |p| {
            let command = args!["HFE.SET", p.key, p.name, p.new_value(), "GET", "PX", p.ttl_ms];
            Step::new(command, Expect::bulk(p.value.clone())).leaving(p, Expect::bulk(p.new_value()), p.new_deadline())
        }),
        "local old = redis.call('HGET', KEYS[1], ARGV[1])
         redis.call('HSETEX', KEYS[1], 'PX', ARGV[3], 'FIELDS', '1', ARGV[1], ARGV[2])
         return old",
    ),
    (
        SET_MAXLEN,
        "redis.call('HSETEX', KEYS[1], 'PX', ARGV[3], 'FIELDS', '1', ARGV[1], ARGV[2])
         local names = redis.call('HKEYS', KEYS[1])
         if #names > tonumber(ARGV[4]) then
             local deadlines = redis.call('HPEXPIRETIME', KEYS[1], 'FIELDS', #names, unpack(names))
             local victim, soonest = nil, math.huge
             for i, deadline in ipairs(deadlines) do
                 if deadline > 0 and deadline < soonest and names[i] ~= ARGV[1] then
                     victim, soonest = names[i], deadline
                 end
             end
             redis.call('HDEL', KEYS[1], victim)
         end
         return {ok = 'OK'}",
    ),
    (
        one("delex", |p| Step::new(args!["HFE.DELEX", p.key, p.name, "IFEQ", p.value], Expect::int(1)).deleting(p)),
        "if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end
         return redis.call('HDEL', KEYS[1], ARGV[1])",
    ),
    (
        one("get", |p| {
            let field = Expect::Each(vec![Expect::bulk(p.value.clone()), p.old_deadline()]);
            Step::new(args!["HFE.GET", p.key, p.listed()], field.times(1))
        }),
        "local value = redis.call('HGET', KEYS[1], ARGV[2])
         return {value and {value, redis.call('HPEXPIRETIME', KEYS[1], 'FIELDS', '1', ARGV[2])[1]}}",
    ),
    (
        NEXT,
        "local names = redis.call('HKEYS', KEYS[1])
         local deadlines = redis.call('HPEXPIRETIME', KEYS[1], 'FIELDS', #names, unpack(names))
         local name, soonest = nil, math.huge
         for i, deadline in ipairs(deadlines) do
             if deadline > 0 and deadline < soonest then name, soonest = names[i], deadline end
         end
         return {name and {name, redis.call('HGET', KEYS[1], name), soonest}}",
    ),
];

/// The conditional deletes, each on a key of its own.
const NATIVE: [Case; 4] = [
    one("delex", |p| {
        let key = own_key(p, "lease");
        Step::new(args!["DELEX", key, "IFEQ", p.value], Expect::int(1))
            .given(args!["SET", key, p.value])
            .proved_by(args!["EXISTS", key], Expect::int(0))
    }),
    one("digest", |p| {
        let key = own_key(p, "text");
        let digest = format!("{:016x}", twox_hash::XxHash3_64::oneshot(&p.value));
        Step::new(args!["DIGEST", key], Expect::bulk(digest))
            .given(args!["SET", key, p.value])
            .undone_by(args!["DEL", key])
    }),
    one("xdelex", |p| delete_entry(p, "XDELEX", None)),
    one("xackdel", |p| delete_entry(p, "XACKDEL", Some("workers"))),
];

pub fn measure(run: &mut Run) {
    const PAIR: &[Who] = &[Who::Module, Who::Redis];
    for shape in [Shape::MEDIUM, Shape::SMALL] {
        let mut loaded = Loaded::new(shape, PAIR);
        for (case, script) in SCRIPTED {
            run.figure(format!("extras/hfe.{}/{}", case.name, shape.name), Unit::Ns, Target::Ratio(3.0), || {
                loaded.stage().time(case, Context::VersusScript(script), CALLS)
            });
        }
    }
    let mut loaded = Loaded::new(Shape::new("1000x10", 1000, 10), PAIR);
    for case in NATIVE {
        let id = format!("extras/{}", case.name);
        run.figure(id, Unit::Ns, Target::None, || loaded.stage().time(case, Context::Direct, CALLS));
    }
    indexed_growth(run);
}

/// How the commands that use the index slow down in a hash 500 times as large, of a data set as large.
fn indexed_growth(run: &mut Run) {
    let mut shapes = [Shape::new("500x1000", 500, 1000), Shape::HUGE].map(|shape| Loaded::new(shape, &[Who::Module]));
    for case in [NEXT, SET_MAXLEN] {
        // The logarithm of the size nearly doubles.
        run.figure(format!("extras/hfe.{}/growth", case.name), Unit::Factor, Target::AtMost(2.0), || {
            let [before, after] = shapes.each_mut().map(|loaded| loaded.stage().time(case, Context::Direct, CALLS));
            growth(&before, &after)
        });
    }
}

/// A deadline before all of the data set's.
fn soonest(p: &Pick) -> i64 {
    p.data.epoch_ms + HOUR_MS / 2
}

fn with_soonest(p: &Pick, step: Step) -> Step {
    step.given(args!["HPEXPIREAT", p.key, soonest(p), p.listed()])
}

/// Deletes the one entry of a stream, which a consumer group has read.
fn delete_entry(p: &Pick, command: &str, group: Option<&str>) -> Step {
    let key = own_key(p, "jobs");
    let group: Vec<Vec<u8>> = group.into_iter().map(Vec::from).collect();
    Step::new(args![command, key, group, "IDS", "1", "1-1"], p.codes(1))
        .given(args!["XADD", key, "1-1", p.name, p.value])
        .given(args!["XGROUP", "CREATE", key, "workers", "0"])
        .given(args!["XREADGROUP", "GROUP", "workers", "worker", "STREAMS", key, ">"])
        .proved_by(args!["XLEN", key], Expect::int(0))
        .undone_by(args!["DEL", key])
}
