//! The experiments in which fields really expire, each on a fresh server.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use fastrand::Rng;

use crate::batch::{Batch, Expect, batches};
use crate::data::{At, Data, Shape, Ttls};
use crate::figure::Who;
use crate::harness::{now_ms, patience, wait_past, wait_until};
use crate::node::Node;
use crate::replica::Replica;
use crate::run::quantile;
use crate::step::store;

/// How long a server is watched at rest before its first deadline.
const REST_MS: i64 = 100;

/// Short enough to meet some of a server's pauses near their start, and long enough that
/// answering costs less than the sweep does.
const PROBE_GAP: Duration = Duration::from_millis(2);

pub fn ms(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// Loads data sets that must be complete shortly before their first deadline.
pub struct Loader {
    shape: Shape,
    /// How long each server is expected to take.
    lead_ms: [i64; Who::ALL.len()],
}

impl Loader {
    pub fn new(shape: Shape) -> Self {
        let guess = Data::new(shape).field_count() as i64 / 400;
        Self { shape, lead_ms: [guess + 2 * REST_MS; Who::ALL.len()] }
    }

    /// Starts over with a longer lead if the load ends too late.
    fn load(&mut self, who: Who) -> (Node, Replica, Data) {
        loop {
            let mut node = Node::start(who);
            let (mut replica, start) = (Replica::attach(&node.server), now_ms());
            let lead_ms = &mut self.lead_ms[who as usize];
            let data = Data { shape: self.shape, epoch_ms: start + *lead_ms };
            for batch in batches(data.fields().map(|at| store(&data, at))) {
                batch.run(&mut node.client);
                replica.skip_to(node.replicated_bytes());
            }
            let end = now_ms();
            *lead_ms = (end - start) * 5 / 4 + 2 * REST_MS;
            if end + 3 * REST_MS / 2 < data.epoch_ms {
                return (node, replica, data);
            }
        }
    }
}

/// Lets a whole data set fall due while another client asks for `DBSIZE` again and again.
///
/// Gives the ms until the server is empty, its CPU ns per field, the client's longest wait in ms,
/// and the bytes replicated per field.
pub fn mass_expiry(loader: &mut Loader, who: Who) -> [f64; 4] {
    let (mut node, replica, data) = loader.load(who);
    replica.discard();
    let (fields, loaded_bytes) = (data.field_count(), node.replicated_bytes());
    wait_past(data.epoch_ms - REST_MS);
    let (resting_ns, resting_waits) = probe(&mut node, |keys| {
        assert!(keys == i64::from(data.shape.hashes) || now_ms() >= data.epoch_ms, "keys went early");
        now_ms() >= data.epoch_ms - 5
    });
    let mut empty_at = 0.0;
    let (busy_ns, waits) = probe(&mut node, |keys| {
        empty_at = clock_ms();
        keys == 0
    });
    assert_eq!(node.expired_fields(), fields, "expired fields on {}", who.name());
    // Answering the probe is no part of the sweep, and would weigh most on the slowest server.
    let probing_ns = resting_ns / resting_waits.len() as f64 * waits.len() as f64;
    [
        empty_at - data.epoch_ms as f64,
        (busy_ns - probing_ns) / fields as f64,
        waits.into_iter().fold(0.0, f64::max),
        (node.replicated_bytes() - loaded_bytes) as f64 / fields as f64,
    ]
}

/// The server's CPU ns and each wait in ms, until `done` accepts the number of keys.
fn probe(node: &mut Node, mut done: impl FnMut(i64) -> bool) -> (f64, Vec<f64>) {
    let (start, mut waits) = (Instant::now(), Vec::new());
    let ns = node.cpu_ns_during(|node| {
        loop {
            let asked = Instant::now();
            let keys = node.client.run(["DBSIZE"]).int();
            waits.push(ms(asked.elapsed()));
            if done(keys) {
                break;
            }
            assert!(start.elapsed() < patience(), "{} still has {keys} keys", node.who.name());
            sleep(PROBE_GAP);
        }
    });
    (ns, waits)
}

/// The median and the 99th percentile of the ms from a field's deadline to its `HDEL` at a replica.
pub fn delay(loader: &mut Loader, who: Who) -> [f64; 2] {
    let (mut node, mut replica, data) = loader.load(who);
    let mut pending: HashMap<_, _> = data.fields().map(|at| (data.name(at), data.deadline(at))).collect();
    let mut delays = Vec::new();
    node.profiled(|_| {
        while !pending.is_empty() {
            let (command, arrived) = (replica.next_command(), clock_ms());
            assert!(arrived < data.epoch_ms as f64 + ms(patience()), "{} fields never went", pending.len());
            let (name, rest) = command.items().split_first().expect("a command has a name");
            for field in rest.iter().skip(1).filter(|_| name.bytes().eq_ignore_ascii_case(b"HDEL")) {
                let deadline = pending.remove(field.bytes()).flatten().expect("each field goes once");
                assert!(arrived >= deadline as f64, "a field went early");
                delays.push(arrived - deadline as f64);
            }
        }
    });
    [0.5, 0.99].map(|share| quantile(&mut delays, share))
}

/// New fields, written at a steady rate across 1,000 hashes.
pub struct Churn {
    pub per_second: u32,
    pub seconds: u32,
    pub ttls: Ttls,
}

pub struct ChurnResult {
    /// For a write and, where it falls due in time, its expiry.
    pub cpu_ns_per_field: f64,
    /// Beyond names and values, per field that is live when the writes end.
    pub bytes_per_field: f64,
    pub writes_per_second: f64,
    /// The overdue fields that are not yet swept, ten times a second.
    pub backlog: Vec<f64>,
}

impl Churn {
    const HASHES: u32 = 1000;
    const TICKS_PER_SECOND: u32 = 200;

    pub fn run(&self, who: Who) -> ChurnResult {
        let (data, mut rng) = (Data::new(Shape::MEDIUM), Rng::with_seed(1));
        let (count, per_tick) = (self.per_second * self.seconds, (self.per_second / Self::TICKS_PER_SECOND) as usize);
        let ttls: Vec<i64> = (0..count).map(|_| self.ttls.draw(&mut rng)).collect();
        let write = |(field, ttl): (u32, &i64)| {
            let at = At { hash: rng.u32(..Self::HASHES), field };
            let command = args!["HSETEX", data.key(at.hash), "PX", *ttl, "FIELDS", "1", data.name(at), data.value(at)];
            (command, Expect::int(1))
        };
        let writes: Batch = (0..count).zip(&ttls).map(write).collect();

        let mut node = Node::start_with_backlog(who);
        let empty = node.memory();
        // Counted from each reply, so none is earlier than the server's own.
        let mut deadlines = BinaryHeap::new();
        let (mut due, mut backlog, mut full, mut seconds) = (0, Vec::new(), 0.0, 0.0);
        let ns = node.cpu_ns_during(|node| {
            let start = Instant::now();
            for (tick, window) in (1..).zip(writes.windows(per_tick)) {
                writes.exchange(&mut node.client, window.clone());
                let now = now_ms();
                deadlines.extend(ttls[window].iter().map(|ttl| Reverse(now + ttl)));
                while deadlines.peek().is_some_and(|soonest| soonest.0 < now) {
                    deadlines.pop();
                    due += 1;
                }
                if tick % (Self::TICKS_PER_SECOND / 10) == 0 {
                    backlog.push(usize::saturating_sub(due, node.expired_fields()) as f64);
                }
                sleep((Duration::from_secs(tick.into()) / Self::TICKS_PER_SECOND).saturating_sub(start.elapsed()));
            }
            (seconds, full) = (start.elapsed().as_secs_f64(), node.memory());
            // A server that has fallen behind still pays for what was due.
            wait_until("the fields that were due are gone", || node.expired_fields() >= due);
        });
        assert!(node.client.run("DBSIZE").int() > 0, "{} kept nothing", who.name());
        let sample = At { hash: 0, field: 0 };
        ChurnResult {
            cpu_ns_per_field: ns / f64::from(count),
            bytes_per_field: (full - empty) / deadlines.len() as f64
                - (data.name(sample).len() + data.value(sample).len()) as f64,
            writes_per_second: f64::from(count) / seconds,
            backlog,
        }
    }
}

/// Unix time in ms, with its fraction.
fn clock_ms() -> f64 {
    ms(SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970"))
}
