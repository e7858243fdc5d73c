//! Seeded traffic whose every reply is checked against a model, for the tests that inject faults.

mod model;
mod ops;

use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{fmt, slice};

use fastrand::Rng;

use crate::harness::{Client, Reply, now_ms, patience, wait_until};
use model::{Entry, Expiry, Hash};
pub use model::{Model, STREAMED};
use ops::Draw;

/// How many different fields the hashes have: from ones that often empty to ones of many pages.
const WIDTHS: [usize; 4] = [2, 12, 40, 600];

/// A rest after each burst leaves most of a core to others, and lets short TTLs pass.
const BURST: usize = 5;
const REST: Duration = Duration::from_millis(2);

/// A way to the primary of a key.
pub trait Link {
    /// Sends the commands in one go, and returns the last reply.
    fn exchange(&mut self, key: &str, commands: &[String]) -> Reply;
}

impl Link for Client {
    fn exchange(&mut self, _: &str, commands: &[String]) -> Reply {
        self.pipeline(commands).pop().unwrap()
    }
}

pub struct Traffic<L> {
    pub link: L,
    pub model: Model,
    /// Each with the number of field names that it draws from.
    keys: Vec<(String, usize)>,
    rng: Rng,
    commands: usize,
    writes: usize,
    undecided: usize,
    audited: usize,
}

impl<L: Link> Traffic<L> {
    /// Works on three keys for each of so many hash tags.
    pub fn new(link: L, tags: usize, rng: Rng) -> Self {
        let keys = (0..tags).flat_map(|tag| {
            let width = WIDTHS[tag % WIDTHS.len()];
            [
                (format!("{STREAMED}{{{tag}}}"), width),
                (format!("quiet:{{{tag}}}"), width),
                (format!("{STREAMED}{{{tag}}}:capped"), 20),
            ]
        });
        let (model, keys) = (Model::default(), keys.collect());
        Traffic { link, model, keys, rng, commands: 0, writes: 0, undecided: 0, audited: 0 }
    }

    pub fn run(&mut self, commands: usize) {
        for _ in 0..commands {
            self.step();
            if self.commands.is_multiple_of(BURST) {
                sleep(REST);
            }
        }
    }

    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        let start = Instant::now();
        while !condition() {
            assert!(start.elapsed() < patience(), "gave up waiting until {what}");
            self.run(20);
        }
    }

    fn step(&mut self) {
        let (key, width) = self.rng.choice(&self.keys).unwrap();
        let (draw, hash) = (Draw::new(key, *width, &mut self.rng), self.model.hash(key));
        let op = if key.ends_with(":capped") { draw.ordered(hash) } else { draw.any(hash) };
        let before = now_ms();
        let reply = self.send(&op.key, &op.commands);
        if is_refusal(&reply) {
            return;
        }
        let unknown = self.model.apply(&op, &reply, before..=now_ms());
        if !unknown.is_empty() {
            let line = format!("HDEL {} {}", op.key, unknown.join(" "));
            wait_until("the fields are deleted", || !is_refusal(&self.link.exchange(&op.key, slice::from_ref(&line))));
            self.undecided += 1;
        }
        let reads = ["HMGET", "HLEN", "HFE.GET", "HFE.NEXT"];
        self.writes += usize::from(!reads.iter().any(|read| op.commands[0].starts_with(read)));
        self.commands += 1;
    }

    /// Sends the commands bare, in a transaction or from a script.
    fn send(&mut self, key: &str, commands: &[String]) -> Reply {
        match (commands, self.rng.u8(..8)) {
            ([_], 2..) => self.link.exchange(key, commands),
            ([line], 1) => {
                let script = format!("EVAL 'return redis.pcall(unpack(ARGV))' 1 {key} {line}");
                self.link.exchange(key, &[script])
            }
            _ => {
                let transaction = [&["MULTI".into()], commands, &["EXEC".into()]].concat();
                match self.link.exchange(key, &transaction) {
                    Reply::Array(mut replies) => replies.swap_remove(0),
                    error => error,
                }
            }
        }
    }

    /// Waits until the sweep has left the primaries no overdue field. Then turns it off, so that
    /// the data stands still, and returns a time up to which all is swept.
    pub fn sweep_and_hold(&self, primaries: &mut [Client]) -> i64 {
        let mut swept = 0;
        wait_until("the sweep has left just the model's fields", || {
            let held: i64 = primaries.iter_mut().map(stored_fields).sum();
            swept = now_ms();
            held <= self.model.live_fields(swept) as i64
        });
        for primary in primaries {
            primary.run("CONFIG SET hfe.active-expire no");
        }
        swept
    }

    /// Checks that these stream entries are the expiries since the last audit, each once.
    pub fn audit(&mut self, entries: &[Reply], swept: i64) {
        let expiries: Vec<_> = entries.iter().map(parse_expiry).collect();
        self.model.audit(&expiries, swept);
        self.audited += entries.len();
    }

    /// Checks every field, value and deadline that `link` leads to.
    #[track_caller]
    pub fn verify(&mut self, link: &mut impl Link, place: &str) {
        self.verify_within(link, place, 0);
    }

    /// The same, where a field may be seen for `grace_ms` from its deadline on.
    #[track_caller]
    pub fn verify_within(&mut self, link: &mut impl Link, place: &str, grace_ms: i64) {
        for (key, _) in &self.keys {
            let before = now_ms() - grace_ms;
            let found = read_hash(link, key);
            let after = now_ms();
            let expected = self.model.hash(key);
            for (field, entry) in &found {
                let known = expected.get(field).filter(|entry| entry.is_live(before));
                assert_eq!(Some(entry), known, "{key} {field} on {place}, at {before}");
            }
            for (field, entry) in expected.iter().filter(|(_, entry)| entry.is_live(after)) {
                assert!(found.contains_key(field), "{place} has lost {key} {field} {entry:?}");
            }
        }
    }

    pub fn audited(&self) -> usize {
        self.audited
    }
}

impl<L> fmt::Display for Traffic<L> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Traffic { commands, writes, undecided, audited, .. } = self;
        writeln!(f, "{commands:>9} commands, each reply checked")?;
        writeln!(f, "{writes:>9} of them writes")?;
        writeln!(f, "{undecided:>9} of those deleted again, as their effect hung on a millisecond")?;
        write!(f, "{audited:>9} expiries found in the stream, each once")
    }
}

/// A cluster's answer, with nothing changed, while the keys that a command needs are on two nodes.
pub fn is_refusal(reply: &Reply) -> bool {
    reply.error().is_some_and(|text| text.starts_with("TRYAGAIN"))
}

/// Counts overdue fields too, and deletes none. `INFO` leaves out the plain hashes.
fn stored_fields(node: &mut Client) -> i64 {
    let mut keys = |kind| {
        let page = node.run(format!("SCAN 0 COUNT 100000 TYPE {kind}"));
        page.items()[1].items().to_vec()
    };
    let (mut plain, timed) = (keys("hash"), keys("timedhash"));
    plain.retain(|key| !timed.contains(key));
    let lengths = node.pipeline(plain.iter().map(|key| format!("HLEN {}", key.text())));
    lengths.iter().map(Reply::int).sum::<i64>() + node.info("hfe").int("hfe_fields")
}

fn read_hash(link: &mut impl Link, key: &str) -> Hash {
    let pairs = link.exchange(key, &[format!("HGETALL {key}")]).pairs();
    if pairs.is_empty() {
        return Hash::new();
    }
    let fields: Vec<_> = pairs.iter().map(|(field, _)| field.text()).collect();
    let line = format!("HPEXPIRETIME {key} FIELDS {} {}", fields.len(), fields.join(" "));
    let deadlines = link.exchange(key, &[line]);
    let rows = pairs.iter().zip(deadlines.items().iter().map(Reply::int));
    let entry = |value: &Reply, time| Entry { value: value.text(), deadline: (time >= 0).then_some(time) };
    rows.filter(|(_, time)| *time != -2).map(|((field, value), time)| (field.text(), entry(value, time))).collect()
}

fn parse_expiry(stream_entry: &Reply) -> Expiry {
    let [id, body] = stream_entry.items() else {
        panic!("not a stream entry: {stream_entry}");
    };
    let part = |name| body.get(name).expect(name).text();
    let deadline: i64 = part("deadline").parse().unwrap();
    let appended: i64 = id.text().split('-').next().unwrap().parse().unwrap();
    assert!(appended >= deadline, "expired early: {stream_entry}");
    let entry = Entry { value: part("value"), deadline: Some(deadline) };
    Expiry { key: part("key"), field: part("field"), entry }
}
