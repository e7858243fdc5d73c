//! Servers that hold the same data set, and the timing of commands on it.

use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;

use crate::batch::{Args, Batch, Exchange, Expect, PIPELINE, batches};
use crate::data::{At, Data, Shape};
use crate::figure::Who;
use crate::harness::wait_until;
use crate::node::Node;
use crate::run::{Values, best_of_rounds};
use crate::step::{Case, Pick, Reach, Step, inspect, store};

/// How many commands share a transaction, or a call of the script.
const GROUP: usize = 10;

/// The names and values under way at once. More would pile up in the server's buffers, and time those.
const PIPELINE_BYTES: usize = 120_000;

/// Runs the commands in `ARGV`, each of which follows its length.
const RELAY: &str = "
    local replies, at = {}, 1
    while at <= #ARGV do
        local last = at + ARGV[at]
        replies[#replies + 1] = redis.call(unpack(ARGV, at + 1, last))
        at = last + 1
    end
    return replies";

#[derive(Clone, Copy)]
pub enum Context {
    Direct,
    Multi,
    Lua,
    /// The module gets the command. A peer gets this script instead, with the key and the other
    /// arguments except for the keywords.
    VersusScript(&'static str),
}

impl Context {
    pub const ALL: [(&'static str, Self); 3] = [("direct", Self::Direct), ("multi", Self::Multi), ("lua", Self::Lua)];

    fn script(self) -> Option<&'static str> {
        match self {
            Self::Direct | Self::Multi => None,
            Self::Lua => Some(RELAY),
            Self::VersusScript(source) => Some(source),
        }
    }

    fn encode(self, sha: &str, steps: &[Step], who: Who) -> Batch {
        let timed = |steps: &[Step]| -> Vec<Exchange> { steps.iter().map(|step| step.timed.clone()).collect() };
        let mut batch = Batch::default();
        for group in steps.chunks(GROUP).map(timed) {
            match self {
                Self::Multi => batch.push_transaction(group),
                Self::Lua => {
                    let counted: Args = group.iter().flat_map(|(args, _)| args![args.len(), *args]).collect();
                    let replies = group.into_iter().map(|(_, reply)| reply).collect();
                    batch.push((args!["EVALSHA", sha, "0", counted], Expect::Each(replies)));
                }
                Self::VersusScript(_) if who != Who::Module => {
                    for (mut args, reply) in group {
                        args.retain(|word| !is_keyword(word));
                        batch.push((args!["EVALSHA", sha, "1", args], reply));
                    }
                }
                _ => group.into_iter().for_each(|exchange| batch.push(exchange)),
            }
        }
        batch
    }
}

/// Names and values are longer than any keyword, and keys and numbers start with no capital.
fn is_keyword(word: &[u8]) -> bool {
    word.len() <= "HFE.INCREX".len() && word[0].is_ascii_uppercase()
}

pub struct Stage {
    pub data: Data,
    pub nodes: Vec<Node>,
    rng: Rng,
}

impl Stage {
    /// Empty servers, each with a replication backlog.
    pub fn empty(shape: Shape, servers: &[Who]) -> Self {
        let nodes = servers.iter().map(|&who| Node::start_with_backlog(who)).collect();
        Self { data: Data::new(shape), nodes, rng: Rng::with_seed(1) }
    }

    fn servers(&self) -> Vec<Who> {
        self.nodes.iter().map(|node| node.who).collect()
    }

    /// Runs the commands on every server, from a connection whose buffers do not stay behind.
    pub fn load(&mut self, exchanges: impl Iterator<Item = Exchange>) {
        let mut clients: Vec<_> = self.nodes.iter().map(|node| node.server.client()).collect();
        for batch in batches(exchanges) {
            clients.iter_mut().for_each(|client| batch.run(client));
        }
    }

    /// The CPU time per call, in ns, over calls that name about `fields` fields in a round.
    pub fn time(&mut self, case: Case, context: Context, fields: usize) -> Values {
        let servers = self.servers();
        let Self { data, nodes, rng } = self;
        let mut sha = String::new();
        if let Some(source) = context.script() {
            nodes.iter_mut().for_each(|node| sha = node.client.run(["SCRIPT", "LOAD", source]).text());
        }
        let width = match case.reach {
            Reach::Fields(width) => width,
            Reach::Hash => data.field_count() / data.shape.hashes as usize,
        };
        let depth = (PIPELINE_BYTES / (width * data.shape.typical_field_bytes())).clamp(1, PIPELINE);
        let depth = if matches!(context, Context::Lua) { depth.div_ceil(GROUP) } else { depth };
        let mut prepare = || -> Vec<Step> {
            let picks = match case.reach {
                Reach::Fields(_) => data.sample(width, fields / width, rng),
                Reach::Hash => {
                    let calls = (2 * fields).min(data.field_count()).div_ceil(width);
                    (0..calls).map(|_| vec![At { hash: rng.u32(..data.shape.hashes), field: 0 }]).collect()
                }
            };
            picks.into_iter().map(|fields| (case.step)(&Pick::new(data, fields, rng))).collect()
        };
        let [ns] = best_of_rounds(
            &servers,
            || Round::new(&prepare(), context, &sha),
            |round, server| [round.run(&mut nodes[server], depth)],
        );
        ns
    }

    /// Ends the benchmark unless every server has the data set's keys, and a sample of its sizes and fields.
    pub fn verify(&mut self) {
        let data = self.data;
        let mut batch = Batch::default();
        batch.push((args!["DBSIZE"], Expect::int(data.shape.hashes.into())));
        for _ in 0..(data.field_count() / 10).min(2000) {
            let hash = self.rng.u32(..data.shape.hashes);
            let (key, at) = (data.key(hash), At { hash, field: self.rng.u32(..data.size(hash)) });
            let deadline = Expect::int(data.deadline(at).unwrap_or(-1));
            batch.push((args!["HLEN", key], Expect::int(data.size(hash).into())));
            for exchange in inspect(&key, &data.name(at), Expect::bulk(data.value(at)), deadline) {
                batch.push(exchange);
            }
        }
        self.nodes.iter().for_each(|node| batch.run(&mut node.server.client()));
    }

    /// Each server's best of `measure`.
    pub fn best(&mut self, mut measure: impl FnMut(&mut Node) -> f64) -> Values {
        let [best] = best_of_rounds(&self.servers(), || (), |(), server| [measure(&mut self.nodes[server])]);
        best
    }

    /// Each server's memory, once its cron has stopped rehashing and freeing.
    fn settled_memory(&mut self) -> Vec<f64> {
        let mut read = || -> Vec<f64> { self.nodes.iter_mut().map(Node::memory).collect() };
        let mut latest = read();
        wait_until("memory has settled", || {
            sleep(Duration::from_millis(150));
            let earlier = std::mem::replace(&mut latest, read());
            earlier.iter().zip(&latest).all(|(a, b)| (a - b).abs() < 4096.0)
        });
        latest
    }
}

/// One round of a case, ready to be run on any server.
struct Round {
    calls: usize,
    before: Batch,
    /// For the module, and for the others.
    timed: [Batch; 2],
    after: Batch,
}

impl Round {
    fn new(steps: &[Step], context: Context, sha: &str) -> Self {
        let proofs = steps.iter().step_by(16).flat_map(|step| step.proof.clone());
        Self {
            calls: steps.len(),
            before: steps.iter().flat_map(|step| step.before.clone()).collect(),
            timed: [Who::Module, Who::Redis].map(|who| context.encode(sha, steps, who)),
            after: proofs.chain(steps.iter().flat_map(|step| step.undo.clone())).collect(),
        }
    }

    fn run(&self, node: &mut Node, depth: usize) -> f64 {
        self.before.run(&mut node.client);
        let timed = &self.timed[usize::from(node.who != Who::Module)];
        let ns = node.cpu_ns_during(|node| timed.run_at_depth(&mut node.client, depth));
        self.after.run(&mut node.client);
        ns / self.calls as f64
    }
}

/// A data set that is loaded only when a figure needs it, and verified after the last one.
pub struct Loaded {
    shape: Shape,
    servers: &'static [Who],
    stage: Option<(Stage, Values)>,
}

impl Loaded {
    pub fn new(shape: Shape, servers: &'static [Who]) -> Self {
        Self { shape, servers, stage: None }
    }

    pub fn stage(&mut self) -> &mut Stage {
        &mut self.force().0
    }

    /// Bytes per field beyond its name and value, right after loading.
    pub fn overhead(&mut self) -> Values {
        self.force().1.clone()
    }

    fn force(&mut self) -> &mut (Stage, Values) {
        self.stage.get_or_insert_with(|| {
            let mut stage = Stage::empty(self.shape, self.servers);
            let (data, empty) = (stage.data, stage.settled_memory());
            let lost = move |hash| {
                let size = data.size(hash);
                (size..size * (1 + data.shape.lost_per_kept)).map(move |field| At { hash, field })
            };
            let lost = || (0..data.shape.hashes).flat_map(lost);
            stage.load(data.fields().chain(lost()).map(|at| store(&data, at)));
            stage.load(lost().map(|at| (args!["HDEL", data.key(at.hash), data.name(at)], Expect::int(1))));
            stage.verify();
            let payload: usize = data.fields().map(|at| data.name(at).len() + data.value(at).len()).sum();
            let grown = stage.settled_memory().into_iter().zip(empty).map(|(full, empty)| full - empty);
            let overhead = grown.map(|bytes| (bytes - payload as f64) / data.field_count() as f64);
            (stage, self.servers.iter().copied().zip(overhead).collect())
        })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some((stage, _)) = self.stage.as_mut().filter(|_| !thread::panicking()) {
            stage.verify();
        }
    }
}
