//! Sends the same commands to two servers, and fails at the first difference that a client sees.

use std::time::Instant;

use super::agreement::{FieldOrder, agree};
use super::generator::{Args, KEYS, number};
use crate::harness::{Client, Command, Protocol, Reply, Server};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Context {
    Bare,
    Multi,
    Lua,
}

impl Context {
    pub const ALL: [Context; 3] = [Context::Bare, Context::Multi, Context::Lua];
}

struct Side {
    client: Client,
    protocol: Protocol,
    /// Subscribes to every event and watches every key, which RESP3 allows at once.
    observer: Client,
    events: Vec<Reply>,
}

impl Side {
    fn new(server: &Server, protocol: Protocol) -> Side {
        let mut observer = server.client_in(Protocol::Resp3);
        observer.send("PSUBSCRIBE __*");
        observer.next_push();
        let mut side = Side { client: server.client_in(protocol), protocol, observer, events: Vec::new() };
        side.observe();
        side
    }

    /// A reply for each command. In a transaction that is refused, the reply to its queueing.
    fn run(&mut self, context: Context, commands: &[Args]) -> Vec<Reply> {
        match context {
            Context::Bare => self.client.pipeline(commands),
            Context::Multi => {
                self.client.run("MULTI");
                let queued = self.client.pipeline(commands);
                match self.client.call("EXEC") {
                    Reply::Array(replies) => replies,
                    _ => queued,
                }
            }
            Context::Lua => {
                let resp = 2 + u8::from(self.protocol == Protocol::Resp3);
                let script = format!("redis.setresp({resp}) return redis.pcall(unpack(ARGV))");
                let eval = |command: &Args| [["EVAL", &script, "0"].args(), command.clone()].concat();
                self.client.pipeline(commands.iter().map(eval))
            }
        }
    }

    /// Whether `WATCH` broke since the last call, and the messages published since then.
    fn observe(&mut self) -> (bool, Vec<Reply>) {
        let watch = ["WATCH".args(), KEYS.args()].concat();
        let replies = (self.observer).pipeline(["MULTI".args(), "EXEC".args(), watch]);
        self.events.extend(self.observer.pushes());
        (replies[1].is_nil(), std::mem::take(&mut self.events))
    }

    fn wait_for_expiry(&mut self) {
        let is_expiry = |event: &Reply| event.items()[3] == "'hexpired'";
        while !self.events.iter().any(is_expiry) {
            self.events.push(self.observer.next_push());
        }
    }
}

pub struct Pair {
    /// Ours, then the reference.
    sides: [Side; 2],
    order: FieldOrder,
    started: Instant,
    history: Vec<String>,
}

impl Pair {
    pub fn new(servers: [&Server; 2], protocol: Protocol, order: FieldOrder) -> Pair {
        Pair {
            sides: servers.map(|server| Side::new(server, protocol)),
            order,
            started: Instant::now(),
            history: Vec::new(),
        }
    }

    /// Compares the replies, the events and the effect on `WATCH`.
    pub fn step(&mut self, context: Context, commands: &[Args]) {
        self.compare_replies(context, [commands; 2]);
        self.compare_effects();
    }

    /// Sends each server its own spelling of the commands, and compares only the replies.
    pub fn step_in_two_spellings(&mut self, context: Context, commands: [&[Args]; 2]) {
        self.compare_replies(context, commands);
        self.forget_effects();
    }

    /// Compares nothing, for the host's own commands whose replies and events vary with its version.
    pub fn prepare(&mut self, commands: &[Args]) {
        self.record(Context::Bare, commands);
        self.sides.iter_mut().for_each(|side| drop(side.run(Context::Bare, commands)));
        self.forget_effects();
    }

    /// Gives a field a millisecond to live, and compares what the sweep then does.
    pub fn let_expire(&mut self, key: Args, field: Args) {
        let command = ["HPEXPIRE".args(), key, number(1), "FIELDS 1".args(), field].concat();
        if self.compare_replies(Context::Bare, [&[command]; 2])[0] == "[1]" {
            self.sides.iter_mut().for_each(Side::wait_for_expiry);
        }
        self.compare_effects();
    }

    fn record(&mut self, context: Context, commands: &[Args]) -> Vec<String> {
        let lines: Vec<_> = (commands.iter().map(|c| format!("{:.200}", c.line()))).collect();
        self.history.push(format!("{context:?} {}", lines.join("; ")));
        lines
    }

    fn compare_replies(&mut self, context: Context, commands: [&[Args]; 2]) -> Vec<Reply> {
        let lines = self.record(context, commands[0]);
        let [ours, theirs] = [0, 1].map(|side| self.sides[side].run(context, commands[side]));
        for (at, command) in commands[0].iter().enumerate() {
            let replies = [&ours[at], &theirs[at]];
            if !agree(command, replies, self.order, self.started.elapsed()) {
                self.fail(&lines[at], replies.map(Reply::to_string));
            }
        }
        theirs
    }

    fn compare_effects(&mut self) {
        let effects = self.sides.each_mut().map(Side::observe);
        if effects[0] != effects[1] {
            self.fail("WATCH and events", effects.map(|e| format!("{e:?}")));
        }
    }

    fn forget_effects(&mut self) {
        self.sides.iter_mut().for_each(|side| drop(side.observe()));
    }

    fn fail(&self, what: &str, [ours, theirs]: [String; 2]) -> ! {
        let recent = self.history[self.history.len().saturating_sub(12)..].join("\n");
        let protocol = self.sides[0].protocol;
        panic!("{recent}\n\n{what} in {protocol:?}\n  ours: {ours:.1500}\ntheirs: {theirs:.1500}");
    }
}
