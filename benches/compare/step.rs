//! One timed command, with what prepares it, what proves that it worked, and what undoes it.

use fastrand::Rng;

use crate::batch::{Args, Exchange, Expect};
use crate::data::{At, Data};
use crate::harness::now_ms;

/// How long a command may wait between being built and being run.
const SLACK_MS: i64 = 60_000;

/// A way to call a command.
#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    pub reach: Reach,
    pub step: fn(&Pick) -> Step,
}

#[derive(Clone, Copy)]
pub enum Reach {
    /// This many fields of one hash.
    Fields(usize),
    /// All of a hash, which it only reads.
    Hash,
}

pub struct Step {
    pub before: Vec<Exchange>,
    pub timed: Exchange,
    pub proof: Vec<Exchange>,
    pub undo: Vec<Exchange>,
}

impl Step {
    pub fn new(command: Args, reply: Expect) -> Self {
        Self { before: Vec::new(), timed: (command, reply), proof: Vec::new(), undo: Vec::new() }
    }

    pub fn given(mut self, command: Args) -> Self {
        self.before.push((command, Expect::Something));
        self
    }

    pub fn proved_by(mut self, command: Args, reply: Expect) -> Self {
        self.proof.push((command, reply));
        self
    }

    pub fn undone_by(mut self, command: Args) -> Self {
        self.undo.push((command, Expect::Something));
        self
    }

    /// It leaves the first picked field like this, and all of them need to be put back.
    pub fn leaving(mut self, pick: &Pick, value: Expect, deadline: Expect) -> Self {
        self.proof.extend(inspect(&pick.key, &pick.name, value, deadline));
        self.undo.extend(pick.fields.iter().map(|&at| store(pick.data, at)));
        self
    }

    pub fn deleting(self, pick: &Pick) -> Self {
        self.leaving(pick, Expect::NIL, Expect::int(-2))
    }

    /// It adds the field [`Pick::new_name`] with [`Pick::new_value`].
    pub fn adding(mut self, pick: &Pick, deadline: Expect) -> Self {
        self.proof.extend(inspect(&pick.key, &pick.new_name(), Expect::bulk(pick.new_value()), deadline));
        self.undone_by(args!["HDEL", pick.key, pick.new_name()])
    }
}

/// The fields that one call names, and a new TTL for them. `name` and `value` are the first one's.
pub struct Pick<'a> {
    pub data: &'a Data,
    pub fields: Vec<At>,
    pub key: String,
    pub name: Vec<u8>,
    pub value: Vec<u8>,
    pub ttl_ms: i64,
    pub now_ms: i64,
}

impl<'a> Pick<'a> {
    pub fn new(data: &'a Data, fields: Vec<At>, rng: &mut Rng) -> Self {
        let first = fields[0];
        let (key, name, value) = (data.key(first.hash), data.name(first), data.value(first));
        Self { data, fields, key, name, value, ttl_ms: data.shape.ttls.draw(rng), now_ms: now_ms() }
    }

    pub fn names(&self) -> Args {
        self.fields.iter().map(|&at| self.data.name(at)).collect()
    }

    /// `FIELDS numfields field …`
    pub fn listed(&self) -> Args {
        args!["FIELDS", self.fields.len(), self.names()]
    }

    /// The reply that has the same code for each field.
    pub fn codes(&self, code: i64) -> Expect {
        Expect::int(code).times(self.fields.len())
    }

    pub fn values(&self) -> Expect {
        Expect::Each(self.fields.iter().map(|&at| Expect::bulk(self.data.value(at))).collect())
    }

    pub fn size(&self) -> i64 {
        self.data.size(self.fields[0].hash).into()
    }

    pub fn new_name(&self) -> Vec<u8> {
        self.data.name(self.data.stranger(self.fields[0]))
    }

    pub fn new_value(&self) -> Vec<u8> {
        self.data.value(self.data.stranger(self.fields[0]))
    }

    pub fn deadline(&self) -> Option<i64> {
        self.data.deadline(self.fields[0])
    }

    pub fn old_deadline(&self) -> Expect {
        Expect::int(self.deadline().unwrap_or(-1))
    }

    /// The deadline that [`Self::ttl_ms`] gives, also when it is cut to whole seconds.
    pub fn new_deadline(&self) -> Expect {
        let deadline = self.now_ms + self.ttl_ms;
        Expect::Between(deadline - 1000, deadline + SLACK_MS)
    }

    /// The reply of a command that gives the time from `since_ms` to the deadline, in units of `unit_ms`.
    pub fn time_left(&self, since_ms: i64, unit_ms: i64) -> Expect {
        let between = |left: i64| Expect::Between((left - SLACK_MS) / unit_ms, left / unit_ms + 1);
        self.deadline().map_or(Expect::int(-1), |deadline| between(deadline - since_ms)).times(1)
    }
}

/// Writes a field as the data set has it.
pub fn store(data: &Data, at: At) -> Exchange {
    let (key, name, value) = (data.key(at.hash), data.name(at), data.value(at));
    match data.deadline(at) {
        Some(deadline) => (args!["HSETEX", key, "PXAT", deadline, "FIELDS", "1", name, value], Expect::int(1)),
        None => (args!["HSET", key, name, value], Expect::Between(0, 1)),
    }
}

pub fn inspect(key: &str, name: &[u8], value: Expect, deadline: Expect) -> [Exchange; 2] {
    let name = name.to_vec();
    [(args!["HGET", key, name], value), (args!["HPEXPIRETIME", key, "FIELDS", "1", name], deadline.times(1))]
}
