//! When two replies to a command count as the same.

use std::time::Duration;

use super::generator::{Args, FAR};
use crate::harness::Reply;

#[derive(Clone, Copy, PartialEq)]
pub enum FieldOrder {
    Same,
    Any,
}

/// `drift` bounds how far apart the two servers can have read the clock for one command.
pub fn agree(command: &Args, replies: [&Reply; 2], order: FieldOrder, drift: Duration) -> bool {
    let [ours, theirs] = replies;
    if let (Some(ours), Some(theirs)) = (ours.error(), theirs.error()) {
        // The script engine's own complaint, which names the server.
        let bad_arity = |text: &str| text.contains("Wrong number of args calling");
        // `HFE.SET` and `HFE.INCREX` name themselves.
        return ours.replace("'hfe.", "'") == theirs || bad_arity(ours) && bad_arity(theirs);
    }
    if ours == theirs || ours.error().or(theirs.error()).is_some() {
        return ours == theirs;
    }
    let same = |view: &dyn Fn(&Reply) -> Reply| view(ours) == view(theirs);
    let drift = drift.as_millis() as i64 + 1;
    match &command[0].to_ascii_uppercase()[..] {
        b"HTTL" => times_agree(replies, drift / 1000 + 1, i64::MAX),
        b"HPTTL" => times_agree(replies, drift, i64::MAX),
        b"HEXPIRETIME" => times_agree(replies, drift / 1000 + 1, FAR / 1000),
        b"HPEXPIRETIME" => times_agree(replies, drift, FAR),
        b"HRANDFIELD" => same(&shape),
        b"HFE.INCREX" => same(&with_shortest_doubles),
        b"XPENDING" => same(&without_idle_times),
        _ if order == FieldOrder::Same => false,
        b"HKEYS" | b"HVALS" => same(&|reply| reply.clone().sorted()),
        b"HGETALL" => same(&sorted_pairs),
        b"HSCAN" => scans_agree(command, replies),
        _ => false,
    }
}

/// Codes, and times from `exact_from` on, must be equal.
fn times_agree([ours, theirs]: [&Reply; 2], slack: i64, exact_from: i64) -> bool {
    let close = |(ours, theirs): (&Reply, &Reply)| {
        let relative = (1..exact_from).contains(&theirs.int());
        (ours.int() - theirs.int()).abs() <= if relative { slack } else { 0 }
    };
    shape(ours) == shape(theirs) && ours.items().iter().zip(theirs.items()).all(close)
}

/// Only whole scans have content in common, since each server has its own cursors.
fn scans_agree(command: &Args, replies: [&Reply; 2]) -> bool {
    let whole = command[2] == b"0" && replies.iter().all(|reply| reply.items()[0] == "'0'");
    let names_only = (command.iter()).any(|arg| arg.eq_ignore_ascii_case(b"NOVALUES"));
    let [ours, theirs] = replies.map(|reply| match reply.items() {
        [_, found] if whole && names_only => found.clone().sorted(),
        [_, found] if whole => sorted_pairs(found),
        [cursor, Reply::Array(_)] => shape(cursor),
        _ => reply.clone(),
    });
    ours == theirs
}

/// Redis 7.0 prints a script's doubles with 17 digits.
fn with_shortest_doubles(reply: &Reply) -> Reply {
    match reply {
        Reply::Array(items) => Reply::Array(items.iter().map(with_shortest_doubles).collect()),
        Reply::Double(text) => Reply::Double(text.parse::<f64>().unwrap().to_string()),
        _ => reply.clone(),
    }
}

fn without_idle_times(pending: &Reply) -> Reply {
    let entry = |entry: &Reply| Reply::Array([0, 1, 3].map(|at| entry.items()[at].clone()).into());
    Reply::Array(pending.items().iter().map(entry).collect())
}

/// The types and lengths, without the strings and numbers.
fn shape(reply: &Reply) -> Reply {
    match reply {
        Reply::Array(items) => Reply::Array(items.iter().map(shape).collect()),
        Reply::Bulk(_) => Reply::Bulk(Vec::new()),
        Reply::Int(_) => Reply::Int(0),
        _ => reply.clone(),
    }
}

/// Unlike [`Reply::sorted_map`], keeps a map apart from a flat array.
fn sorted_pairs(reply: &Reply) -> Reply {
    match reply {
        Reply::Array(_) => Reply::Array(vec![reply.sorted_map()]),
        _ => reply.clone().sorted(),
    }
}
