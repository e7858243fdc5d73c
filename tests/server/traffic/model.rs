//! What the hashes must hold, and which expiries the stream must hold.
//!
//! A client knows only that its command ran between two readings of the clock. The model tries
//! every millisecond in between, and keeps the outcomes that explain the server's reply.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::ops::Op;
use crate::harness::Reply;

/// Only keys that start with this have an expiry stream, so that both kinds of expiry are run.
pub const STREAMED: &str = "streamed:";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub value: String,
    pub deadline: Option<i64>,
}

impl Entry {
    pub fn is_live(&self, now: i64) -> bool {
        self.deadline.is_none_or(|deadline| deadline > now)
    }
}

pub type Hash = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq)]
pub struct Expiry {
    pub key: String,
    pub field: String,
    pub entry: Entry,
}

/// The fields that a command touches, as it sees them at one instant.
#[derive(Debug)]
pub struct View {
    pub now: i64,
    pub live: Hash,
    expired: Vec<(String, Entry)>,
}

impl View {
    fn new(fields: &Hash, now: i64) -> Self {
        let (live, expired): (Vec<_>, Vec<_>) = fields.clone().into_iter().partition(|(_, entry)| entry.is_live(now));
        Self { now, live: live.into_iter().collect(), expired }
    }

    /// Writes a field. A deadline that has passed makes this a deletion, which is no expiry.
    pub fn put(&mut self, field: &str, value: &str, deadline: Option<i64>) {
        let entry = Entry { value: value.into(), deadline };
        if entry.is_live(self.now) {
            self.live.insert(field.into(), entry);
        } else {
            self.live.remove(field);
        }
    }

    /// Every entry, expired or not. Views that agree on these have the same future.
    fn entries(&self) -> Vec<(String, Entry)> {
        let mut entries = self.expired.clone();
        entries.extend(self.live.clone());
        entries.sort();
        entries
    }
}

#[derive(Clone, Default)]
pub struct Model {
    hashes: BTreeMap<String, Hash>,
    /// Expiries that the stream must hold, and that no audit has met yet.
    owed: Vec<Expiry>,
    /// Expiries that happened or not, depending on the millisecond in which a write ran.
    possible: Vec<Expiry>,
}

impl Model {
    pub fn hash(&mut self, key: &str) -> &mut Hash {
        self.hashes.entry(key.into()).or_default()
    }

    pub fn live_fields(&self, now: i64) -> usize {
        let entries = self.hashes.values().flat_map(Hash::values);
        entries.filter(|entry| entry.is_live(now)).count()
    }

    /// Checks `reply` and applies `op`, which ran at some instant of `window`. Returns the fields
    /// whose state is now unknown: the model has dropped them, and the caller must delete them.
    pub fn apply(&mut self, op: &Op, reply: &Reply, window: RangeInclusive<i64>) -> Vec<String> {
        let hash = self.hash(&op.key);
        let touched: Hash = match &op.fields {
            Some(fields) => fields.iter().filter_map(|field| hash.remove_entry(field)).collect(),
            None => std::mem::take(hash),
        };
        let run_at = |now| {
            let mut view = View::new(&touched, now);
            let expected = (op.effect)(&mut view);
            (view, expected)
        };
        let mut outcomes = window
            .clone()
            .map(run_at)
            .filter(|(_, expected)| expected.as_ref().is_none_or(|it| agree(it, reply)))
            .map(|(view, _)| view);
        let Some(first) = outcomes.next() else {
            let expected = run_at(*window.start()).1;
            panic!("{:?} at {window:?} on {touched:?}\n replied {reply:?}\n and not {expected:?}", op.commands);
        };
        let mut others: Vec<_> = outcomes.map(|view| view.entries()).collect();
        if others.iter().all(|entries| *entries == first.entries()) {
            self.owed.extend(expiries(&op.key, first.expired));
            self.hash(&op.key).extend(first.live);
            return Vec::new();
        }
        others.push(first.entries());
        let mut unknown = others.concat();
        unknown.sort();
        unknown.dedup();
        let fields = unknown.iter().map(|(field, _)| field.clone()).collect();
        self.possible.extend(expiries(&op.key, unknown));
        fields
    }

    /// Checks that `stream` holds each expiry since the last audit exactly once. The server must
    /// have swept all that was due at `swept`.
    pub fn audit(&mut self, stream: &[Expiry], swept: i64) {
        for (key, hash) in &mut self.hashes {
            let view = View::new(hash, swept);
            self.owed.extend(expiries(key, view.expired));
            *hash = view.live;
        }
        for expiry in stream {
            let Expiry { key, field, entry } = expiry;
            if take(&mut self.owed, expiry) {
                continue;
            }
            if self.hash(key).get(field) == Some(entry) {
                self.hash(key).remove(field);
            } else {
                let known = take(&mut self.possible, expiry);
                assert!(known, "in the stream twice, or never expired: {expiry:?}");
            }
        }
        assert_eq!(self.owed, [], "expired, but not in the stream");
        self.possible.clear();
    }
}

fn expiries(key: &str, entries: Vec<(String, Entry)>) -> impl Iterator<Item = Expiry> {
    let streamed = entries.into_iter().filter(|_| key.starts_with(STREAMED));
    streamed.map(|(field, entry)| Expiry { key: key.into(), field, entry })
}

fn take(list: &mut Vec<Expiry>, wanted: &Expiry) -> bool {
    let position = list.iter().position(|expiry| expiry == wanted);
    position.map(|index| list.swap_remove(index)).is_some()
}

/// An expected error gives only the start of the text, since a script adds to it.
fn agree(expected: &Reply, reply: &Reply) -> bool {
    match (expected, reply) {
        (Reply::Error(start), Reply::Error(text)) => text.starts_with(start),
        _ => expected == reply,
    }
}
