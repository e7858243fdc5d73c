//! The worst cases: the longest single steps, overdue fields, promotion, a steady flood, and idling.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::batch::{Args, Exchange, Expect, batches};
use crate::data::{At, Data, HOUR_MS, Shape, Ttls};
use crate::expiry::{Churn, ms};
use crate::figure::{Target, Unit, Who};
use crate::harness::{Reply, now_ms, patience, wait_past};
use crate::machine::{main_thread, thread_cpu_ns};
use crate::node::Node;
use crate::run::{Goal, Run, Values, best_of_rounds, quantile};
use crate::stage::Stage;
use crate::step::store;

const MILLION: Shape = Shape::new("1x1m", 1, 1_000_000);
const FIELDS_PER_COMMAND: usize = 10;
/// Few enough that a round trip without an unusual step takes a small part of a millisecond.
const COMMANDS_PER_TRIP: usize = 10;

pub fn measure(run: &mut Run) {
    for shape in [Shape::new("1x10m", 1, 10_000_000), Shape::new("2500kx4", 2_500_000, 4)] {
        ten_million(run, Data::new(shape));
    }
    overdue(run);
    promotion(run);
    flood(run);
}

fn ours(value: f64) -> Values {
    vec![(Who::Module, value)]
}

fn ten_million(run: &mut Run, data: Data) {
    let goals = |phase: &str| -> [Goal; 2] {
        let goal = |which, target| (format!("worst/{phase}/{}/{which}", data.shape.name), Unit::Ms, target);
        [goal("longest", Target::AtMost(1.0)), goal("p99.99", Target::None)]
    };
    // Each phase takes the full server that an earlier one left, or else fills its own.
    let mut full = None;
    let fill = || {
        let mut node = start_for_steps();
        let steps = timed_steps(&mut node, grow(&data));
        (node, steps)
    };
    run.figures(goals("grow"), || {
        let (node, steps) = fill();
        full = Some(node);
        steps
    });
    run.figure(format!("worst/idle/{}", data.shape.name), Unit::PercentOfCore, Target::AtMost(0.1), || {
        ours(idle_percent(full.get_or_insert_with(|| fill().0)))
    });
    run.figure(format!("worst/idle-later/{}", data.shape.name), Unit::PercentOfCore, Target::AtMost(0.1), || {
        let node = full.get_or_insert_with(|| fill().0);
        // For ten seconds after a write, jemalloc's own thread gives freed pages back.
        sleep(Duration::from_secs(12));
        ours(idle_percent(node))
    });
    run.figures(goals("shrink"), || {
        let mut node = full.take().unwrap_or_else(|| fill().0);
        let hdel = |key, names: Args| (args!["HDEL", key, names], Expect::int(names.len() as i64));
        let steps = timed_steps(&mut node, by_names(&data, hdel));
        node.client.check("DBSIZE", "0");
        steps
    });
    run.figures(goals("sweep"), || {
        let mut node = full.take().unwrap_or_else(|| fill().0);
        make_overdue(&mut node, &data);
        let mut steps = Steps::default();
        node.profiled(|node| {
            let start = Instant::now();
            steps.time(node, |node| node.sweep(true));
            while steps.time(node, |node| node.client.run(["DBSIZE"]).int()) > 0 {
                assert!(start.elapsed() < 5 * patience(), "the sweep never ends");
            }
        });
        assert_eq!(node.expired_fields(), data.field_count());
        steps.summary(&node)
    });
}

fn start_for_steps() -> Node {
    let mut node = Node::start_with_backlog(Who::Module);
    // The host rehashes its own keyspace for a millisecond at a time, which would hide our steps.
    node.client.run("CONFIG SET activerehashing no");
    node
}

/// The fields in groups of one hash each, with their key.
fn groups(data: &Data) -> impl Iterator<Item = (String, Vec<At>)> {
    (0..data.shape.hashes).flat_map(move |hash| {
        let size = data.size(hash);
        (0..size).step_by(FIELDS_PER_COMMAND).map(move |start| {
            (data.key(hash), (start..size).take(FIELDS_PER_COMMAND).map(|field| At { hash, field }).collect())
        })
    })
}

fn by_names(data: &Data, command: impl Fn(String, Args) -> Exchange) -> impl Iterator<Item = Exchange> {
    groups(data).map(move |(key, fields)| command(key, fields.iter().map(|&at| data.name(at)).collect()))
}

fn pairs(data: &Data, fields: &[At]) -> Args {
    fields.iter().flat_map(|&at| [data.name(at), data.value(at)]).collect()
}

fn grow(data: &Data) -> impl Iterator<Item = Exchange> {
    groups(data).map(|(key, fields)| {
        let deadline = data.deadline(fields[0]).expect("every field has a TTL");
        (args!["HSETEX", key, "PXAT", deadline, "FIELDS", fields.len(), pairs(data, &fields)], Expect::int(1))
    })
}

/// Stops the sweep, and lets every field fall due.
fn make_overdue(node: &mut Node, data: &Data) {
    const TTL_MS: i64 = 50;
    node.sweep(false);
    let hpexpire = |key, names: Args| {
        (args!["HPEXPIRE", key, TTL_MS, "FIELDS", names.len(), names], Expect::int(1).times(names.len()))
    };
    batches(by_names(data, hpexpire)).for_each(|batch| batch.run(&mut node.client));
    wait_past(now_ms() + TTL_MS);
}

fn timed_steps(node: &mut Node, exchanges: impl Iterator<Item = Exchange>) -> [Values; 2] {
    let mut steps = Steps::default();
    node.profiled(|node| {
        for batch in batches(exchanges) {
            for window in batch.windows(COMMANDS_PER_TRIP) {
                steps.time(node, |node| batch.exchange(&mut node.client, window));
            }
        }
    });
    steps.summary(node)
}

/// How long the server holds up each of a series of round trips.
#[derive(Default)]
struct Steps {
    waits_ms: Vec<f64>,
    /// The CPU time of the main thread before each.
    cpu_ns: Vec<f64>,
}

impl Steps {
    fn time<T>(&mut self, node: &mut Node, trip: impl FnOnce(&mut Node) -> T) -> T {
        self.cpu_ns.push(thread_cpu_ns(&main_thread(node.server.pid())));
        let start = Instant::now();
        let result = trip(node);
        self.waits_ms.push(ms(start.elapsed()));
        result
    }

    /// The longest, and the 99.99th percentile.
    ///
    /// A wait counts only as far as the server was running: among millions, the longest is otherwise the
    /// scheduler's. The kernel may book the end of a trip with the next one, so both are allowed.
    fn summary(mut self, node: &Node) -> [Values; 2] {
        node.wait_until_asleep();
        self.cpu_ns.extend([thread_cpu_ns(&main_thread(node.server.pid())); 2]);
        let running = self.cpu_ns.windows(3).map(|readings| (readings[2] - readings[0]) / 1e6);
        let mut steps: Vec<f64> = running.zip(self.waits_ms).map(|(running, wait)| running.min(wait)).collect();
        [1.0, 0.9999].map(|share| ours(quantile(&mut steps, share)))
    }
}

/// The share of a core that the server uses at rest, beyond what an empty one without the module does.
fn idle_percent(node: &mut Node) -> f64 {
    let (mut bare, rest) = (Node::start_with_backlog(Who::Bare), Duration::from_secs(3));
    let mut ours = 0.0;
    let theirs = bare.cpu_ns_during(|_| ours = node.cpu_ns_during(|_| sleep(rest)));
    100.0 * (ours - theirs) / rest.as_nanos() as f64
}

/// Reads of a hash with a million overdue fields and a few live ones.
fn overdue(run: &mut Run) {
    const LIVE: usize = 100;
    type Check = fn(&Reply, &dyn Fn(&Reply) -> bool) -> bool;
    let reads: [(&str, &[&str], Check); 3] = [
        ("hlen", &[], |reply, _| reply.int() == LIVE as i64),
        ("hrandfield", &[], |reply, live| live(reply)),
        ("hscan", &["0"], |reply, live| reply.items()[1].items().iter().step_by(2).all(live)),
    ];
    for (command, rest, check) in reads {
        run.figure(format!("worst/overdue/{command}"), Unit::Ms, Target::None, || {
            let (data, mut node) = (Data::new(MILLION), start_for_steps());
            let live: Vec<At> = data.fields().take(LIVE).map(|at| data.stranger(at)).collect();
            let stores = grow(&data).chain(live.iter().map(|&at| store(&data, at)));
            batches(stores).for_each(|batch| batch.run(&mut node.client));
            make_overdue(&mut node, &data);
            let is_live = |name: &Reply| live.iter().any(|&at| data.name(at) == name.bytes());
            let (key, mut steps) = (data.key(0), Steps::default());
            let call = [&[command, &key], rest].concat();
            node.profiled(|node| {
                for _ in 0..10 {
                    let reply = steps.time(node, |node| node.client.run(&call));
                    assert!(check(&reply, &is_live), "{command} answered {:.300}", reply.to_string());
                    // What a read leaves to be deleted after its reply holds up the next command.
                    steps.time(node, |node| node.client.run(["PING"]));
                }
            });
            let [longest, _] = steps.summary(&node);
            longest
        });
    }
}

/// The first TTL in a plain hash of a million fields.
fn promotion(run: &mut Run) {
    run.figure("worst/promotion/1x1m".into(), Unit::Ms, Target::None, || {
        let measure = |(): &(), server: usize| {
            let mut stage = Stage::empty(MILLION, &Who::TRIO[server..=server]);
            let data = stage.data;
            let hset = |(key, fields): (String, Vec<At>)| {
                (args!["HSET", key, pairs(&data, &fields)], Expect::int(fields.len() as i64))
            };
            stage.load(groups(&data).map(hset));
            let (node, key) = (&mut stage.nodes[0], data.key(0));
            let command = args!["HPEXPIRE", key, HOUR_MS, "FIELDS", "1", data.name(At { hash: 0, field: 0 })];
            let mut steps = Steps::default();
            node.profiled(|node| steps.time(node, |node| node.client.check(command, "[1]")));
            let [longest, _] = steps.summary(node);
            node.client.check(["HLEN", &key], data.field_count().to_string());
            [longest[0].1]
        };
        let [longest] = best_of_rounds(&Who::TRIO, || (), measure);
        longest
    });
}

/// 200,000 expiries a second.
fn flood(run: &mut Run) {
    let goals = [
        ("worst/flood/rate".into(), Unit::PerSecond, Target::AtLeast(198_000.0)),
        // Five milliseconds of the flood, which is as finely as it is paced.
        ("worst/flood/backlog-growth".into(), Unit::Fields, Target::AtMost(1000.0)),
        ("worst/flood/backlog-most".into(), Unit::Fields, Target::None),
    ];
    run.figures(goals, || {
        let mut result = Churn { per_second: 200_000, seconds: 8, ttls: Ttls::Between(500, 1000) }.run(Who::Module);
        let most = result.backlog.iter().copied().fold(0.0, f64::max);
        // Expiries reach their full rate after the first second.
        let mut medians = result.backlog.chunks_mut(10).skip(1).map(|second| quantile(second, 0.5));
        let growth = medians.next().zip(medians.next_back()).map(|(first, last)| last - first);
        [result.writes_per_second, growth.expect("the flood lasts three seconds"), most].map(ours)
    });
}
