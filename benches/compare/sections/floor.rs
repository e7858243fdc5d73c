//! The floor: what the host charges a module that has no store, beside the real one and the peers.

use super::FIELDS_PER_ROUND;
use crate::batch::{Batch, Expect};
use crate::cases::{one, twenty};
use crate::data::Shape;
use crate::figure::{Target, Unit, Who};
use crate::node::Node;
use crate::run::Run;
use crate::stage::{Context, Stage};
use crate::step::{Pick, Step, store};

pub fn measure(run: &mut Run) {
    // The floor keeps nothing, so these ask less of the replies than the table's cases do.
    let hpexpire = |p: &Pick| Step::new(args!["HPEXPIRE", p.key, p.ttl_ms, p.listed()], p.codes(1));
    let cases = [
        (one("hget", |p| Step::new(args!["HGET", p.key, p.name], Expect::Something)), false),
        (one("hpexpire", hpexpire), true),
        (twenty("hpexpire-20", hpexpire), true),
    ];
    let mut stage = None;
    for (case, writes) in cases {
        run.figure(format!("floor/{}", case.name), Unit::Ns, Target::None, || {
            let stage = stage.get_or_insert_with(load);
            let offsets = |stage: &mut Stage| stage.nodes.iter_mut().map(Node::replicated_bytes).collect::<Vec<_>>();
            let before = offsets(stage);
            let values = stage.time(case, Context::Direct, FIELDS_PER_ROUND);
            for (after, before) in offsets(stage).into_iter().zip(before) {
                assert_eq!(after - before > FIELDS_PER_ROUND as i64, writes, "only writes are replicated");
            }
            values
        });
    }
}

fn load() -> Stage {
    let mut stage = Stage::empty(Shape::MEDIUM, &Who::TRIO);
    let data = stage.data;
    stage.load(data.fields().map(|at| store(&data, at)));
    let mut floor = Node::start_with_backlog(Who::Floor);
    let keys = (0..data.shape.hashes).map(|hash| (args!["SET", data.key(hash), ""], Expect::status("OK")));
    keys.collect::<Batch>().run(&mut floor.client);
    stage.nodes.insert(1, floor);
    stage
}
