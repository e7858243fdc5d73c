//! The main table: memory, commands, expiry, RDB files, and the cost to keys without field TTLs.

use super::FIELDS_PER_ROUND;
use crate::batch::Expect;
use crate::cases::{self, one, own_key};
use crate::data::{At, Shape, Ttls};
use crate::expiry::{self, Loader};
use crate::figure::Target::Ratio;
use crate::figure::{Unit, Who};
use crate::run::{Run, Values, best_of_rounds};
use crate::stage::{Context, Loaded, Stage};
use crate::step::Step;

/// The target of each figure that is measured on a loaded shape.
const TARGETS: [(Shape, &[(&str, f64)]); 5] = [
    (
        Shape::HUGE,
        &[
            ("memory", 2.0),
            ("hget", 0.9),
            ("hpttl", 1.1),
            ("hpexpire", 1.5),
            ("hsetex", 1.5),
            ("hgetex", 1.5),
            ("hpexpire-20", 2.5),
            ("rdb/save", 1.0),
            ("rdb/load", 2.0),
        ],
    ),
    (Shape::LARGE, &[("memory", 2.0)]),
    (
        Shape::MEDIUM,
        &[
            ("memory", 1.8),
            ("hget", 0.9),
            ("hpttl", 1.1),
            ("hgetall", 1.1),
            ("hpexpire", 1.3),
            ("hsetex", 1.3),
            ("hgetex", 1.3),
            ("hpexpire-20", 2.0),
            ("rdb/save", 1.0),
            ("rdb/load", 1.0),
        ],
    ),
    (
        Shape::SMALL,
        &[
            ("memory", 1.0),
            ("hget", 0.85),
            ("hpttl", 1.1),
            ("hgetall", 0.9),
            ("hpexpire", 1.15),
            ("hsetex", 1.15),
            ("hgetex", 1.15),
        ],
    ),
    (Shape::TINY, &[("memory", 1.0)]),
];

pub fn measure(run: &mut Run) {
    for (shape, targets) in TARGETS {
        let mut loaded = Loaded::new(shape, &Who::TRIO);
        for &(name, target) in targets {
            let id = format!("table/{name}/{}", shape.name);
            run.figure(id, unit_of(name), Ratio(target), || on_loaded(&mut loaded, name));
        }
    }
    mass_expiry(run);
    delay(run);
    plain_keys(run);
}

pub fn unit_of(name: &str) -> Unit {
    if name == "memory" { Unit::Bytes } else { Unit::Ns }
}

/// Memory, an RDB figure, or a command by the name of its case.
pub fn on_loaded(loaded: &mut Loaded, name: &str) -> Values {
    let fields = loaded.stage().data.field_count() as f64;
    match name {
        "memory" => loaded.overhead(),
        "rdb/save" => loaded.stage().best(|node| node.cpu_ns_during(|node| node.client.check("SAVE", "OK")) / fields),
        "rdb/load" => loaded.stage().best(|node| {
            node.client.session("SAVE \n FLUSHALL SYNC \n DBSIZE -> 0");
            node.cpu_ns_during(|node| node.client.check("DEBUG RELOAD NOSAVE", "OK")) / fields
        }),
        _ => loaded.stage().time(cases::named(name), Context::Direct, FIELDS_PER_ROUND),
    }
}

fn mass_expiry(run: &mut Run) {
    for (shape, speed) in [(Shape::HUGE, 2.0), (Shape::MEDIUM, 2.0), (Shape::TINY, 1.0)] {
        let goal = |name, unit, target| (format!("table/expiry/{name}/{}", shape.name), unit, Ratio(target));
        let goals = [
            goal("time", Unit::Ms, speed),
            goal("cpu", Unit::Ns, speed),
            goal("wait", Unit::Ms, 2.0),
            goal("replicated", Unit::Bytes, 0.95),
        ];
        run.figures(goals, || {
            let mut loader = Loader::new(Shape { ttls: Ttls::Between(0, 19), ..shape });
            best_of_rounds(&Who::TRIO, || (), |(), server| expiry::mass_expiry(&mut loader, Who::TRIO[server]))
        });
    }
}

fn delay(run: &mut Run) {
    run.figures(["p50", "p99"].map(|name| (format!("table/delay/{name}"), Unit::Ms, Ratio(20.0))), || {
        // 10,000 fields a second, for three seconds.
        let mut loader = Loader::new(Shape { ttls: Ttls::Between(0, 2999), ..Shape::new("1000x30", 1000, 30) });
        best_of_rounds(&Who::TRIO, || (), |(), server| expiry::delay(&mut loader, Who::TRIO[server]))
    });
}

fn plain_keys(run: &mut Run) {
    let cases = [
        one("get", |p| Step::new(args!["GET", own_key(p, "text")], Expect::bulk(p.value.clone()))),
        cases::named("hget"),
        one("hset", |p| {
            Step::new(args!["HSET", p.key, p.name, p.new_value()], Expect::int(0))
                .proved_by(args!["HGET", p.key, p.name], Expect::bulk(p.new_value()))
                .undone_by(args!["HSET", p.key, p.name, p.value])
        }),
    ];
    let mut stage = None;
    for (context_name, context, target) in [("direct", Context::Direct, 0.9), ("multi", Context::Multi, 0.65)] {
        for case in cases {
            run.figure(format!("table/plain/{}/{context_name}", case.name), Unit::Ns, Ratio(target), || {
                stage.get_or_insert_with(plain_stage).time(case, context, FIELDS_PER_ROUND)
            });
        }
    }
}

/// Plain hashes and strings, beside 1,000 other hashes that on the module's server have field TTLs.
fn plain_stage() -> Stage {
    let mut stage = Stage::empty(Shape::new("10kx10", 10_000, 10), &[Who::Module, Who::Bare]);
    let data = stage.data;
    let hset = |key: String, at| (args!["HSET", key, data.name(at), data.value(at)], Expect::int(1));
    let set = |at: At| (args!["SET", format!("text:{}:{}", at.hash, at.field), data.value(at)], Expect::status("OK"));
    stage.load(data.fields().flat_map(|at| [hset(data.key(at.hash), at), set(at)]));
    let others = (0..1000).map(|hash| (format!("timed:{hash}"), At { hash, field: 0 }));
    stage.load(others.clone().map(|(key, at)| hset(key, at)));
    for (key, at) in others {
        stage.nodes[0].client.check(args!["HEXPIRE", key, "3600", "FIELDS", "1", data.name(at)], "[1]");
    }
    stage
}
