//! What an application sees from 50 connections: a session store and a rate limiter.

use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::batch::{Batch, Expect};
use crate::cases;
use crate::data::{At, Data, Shape};
use crate::expiry::ms;
use crate::figure::{Target, Unit, Who};
use crate::node::Node;
use crate::run::{Run, best_of_rounds, quantile};
use crate::stage::Stage;
use crate::step::{Pick, store};

const CONNECTIONS: usize = 50;
const ROUND: Duration = Duration::from_millis(700);
/// A multiple of every pipeline's depth.
const REQUESTS: usize = 96_000;

#[derive(Clone, Copy)]
struct App {
    name: &'static str,
    /// Whether its fields are there from the start.
    preloaded: bool,
    commands_per_request: usize,
    request: fn(&Pick, &mut Rng, &mut Batch),
}

const APPS: [App; 2] = [
    App { name: "sessions", preloaded: true, commands_per_request: 1, request: session },
    App { name: "limiter", preloaded: false, commands_per_request: 4, request: limit },
];

/// Eight in ten read a session and renew it, one logs in, and one lists a user's sessions.
fn session(p: &Pick, rng: &mut Rng, batch: &mut Batch) {
    batch.push(match rng.u8(..10) {
        0 => (args!["HSETEX", p.key, "PX", p.ttl_ms, "FIELDS", "1", p.name, p.value], Expect::int(1)),
        1 => (cases::named("hgetall").step)(p).timed,
        _ => (cases::named("hgetex").step)(p).timed,
    });
}

/// Counts a call in a window that its first call opens; the window is short so that many end in a round.
fn limit(p: &Pick, _: &mut Rng, batch: &mut Batch) {
    batch.push_transaction([
        (args!["HINCRBY", p.key, p.name, "1"], Expect::Between(1, i64::MAX)),
        (args!["HPEXPIRE", p.key, "200", "NX", p.listed()], Expect::Between(0, 1).times(1)),
    ]);
}

pub fn measure(run: &mut Run) {
    for app in APPS {
        for (mode, depth) in [("unpipelined", 1), ("pipelined", 16)] {
            let goal = |what, unit| (format!("apps/{}/{mode}/{what}", app.name), unit, Target::None);
            let goals = [goal("throughput", Unit::PerSecond), goal("p99", Unit::Ms), goal("cpu", Unit::Ns)];
            run.figures(goals, || {
                let mut stage = Stage::empty(
                    if app.preloaded { Shape::SMALL } else { Shape::new("1000x20", 1000, 20) },
                    &Who::TRIO,
                );
                let (data, mut rng) = (stage.data, Rng::with_seed(1));
                stage.load(data.fields().filter(|_| app.preloaded).map(|at| store(&data, at)));
                let [mut throughput, p99, cpu] = best_of_rounds(
                    &Who::TRIO,
                    || requests(app, &data, &mut rng),
                    |requests, server| serve(&mut stage.nodes[server], app, requests, depth),
                );
                throughput.iter_mut().for_each(|(_, seconds)| *seconds = seconds.recip());
                [throughput, p99, cpu]
            });
        }
    }
}

fn requests(app: App, data: &Data, rng: &mut Rng) -> Batch {
    let mut batch = Batch::default();
    for _ in 0..REQUESTS {
        let hash = rng.u32(..data.shape.hashes);
        let at = At { hash, field: rng.u32(..data.size(hash)) };
        (app.request)(&Pick::new(data, vec![at], rng), rng, &mut batch);
    }
    batch
}

/// Keeps `depth` requests under way on each connection.
///
/// Gives the seconds per request, the 99th percentile of a round trip in ms, and the CPU ns per request.
fn serve(node: &mut Node, app: App, requests: &Batch, depth: usize) -> [f64; 3] {
    let mut windows = requests.windows(depth * app.commands_per_request).cycle();
    let mut connections: Vec<_> = (0..CONNECTIONS).map(|_| (node.server.client(), None)).collect();
    let (mut trips, mut seconds) = (Vec::new(), 0.0);
    let ns = node.cpu_ns_during(|_| {
        let (start, mut more) = (Instant::now(), true);
        while more {
            more = start.elapsed() < ROUND;
            for (client, under_way) in &mut connections {
                if let Some((window, sent)) = under_way.take() {
                    requests.check(client, window);
                    trips.push(ms(Instant::now() - sent));
                }
                if let Some(window) = windows.next().filter(|_| more) {
                    *under_way = Some((window.clone(), Instant::now()));
                    requests.send(client, window);
                }
            }
        }
        seconds = start.elapsed().as_secs_f64();
    });
    // Or its leftover expiries would take the core from the next server.
    if !app.preloaded {
        node.client.wait_for("DBSIZE", "0");
    }
    let served = (trips.len() * depth) as f64;
    [seconds / served, quantile(&mut trips, 0.99), ns / served]
}
