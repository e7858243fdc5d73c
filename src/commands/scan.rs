//! `HSCAN`, and `SCAN ... TYPE hash`.

use super::args::{Word, integer_value, is, unsigned};
use super::read::reply_pair;
use super::{Call, Error, Result};
use crate::host::{Arg, Mode, Rights, Str, facts};
use crate::keyspace::{Fault, registry};
use crate::settings;
use crate::store::{Hash, glob_matches};

/// Set in our cursors. A scan whose key is promoted or exported under it meets the other kind, and starts again.
const OUR_CURSOR: u64 = 1 << 48;

fn is_ours(cursor: u64) -> bool {
    (OUR_CURSOR..2 * OUR_CURSOR).contains(&cursor)
}

pub fn may_be_our_cursor(word: &[u8]) -> bool {
    word.len() > OUR_CURSOR.ilog10() as usize && unsigned(word).is_some_and(is_ours)
}

pub struct Options<W> {
    pattern: Option<W>,
    count: usize,
    no_values: bool,
}

impl<W: Word> Options<W> {
    pub fn parse(mut args: &[W]) -> Result<Self> {
        let mut options = Self { pattern: None, count: 10, no_values: false };
        while let Some(word) = args.split_off_first() {
            if is(word, "novalues") {
                options.no_values = true;
                continue;
            }
            match args.split_off_first() {
                Some(&pattern) if is(word, "match") => options.pattern = Some(pattern),
                Some(count) if is(word, "count") => {
                    options.count =
                        usize::try_from(integer_value(count)?).ok().filter(|&count| count > 0).ok_or(Error::Syntax)?;
                }
                _ => return Err(Error::Syntax),
            }
        }
        Ok(options)
    }
}

/// `HSCAN key cursor [MATCH pattern] [COUNT count] [NOVALUES]`
pub fn hscan(call: &Call) -> Result<()> {
    if !call.may_be_timed() && scan_plain(call) {
        return Ok(());
    }
    let cursor = unsigned(call.args[1].bytes()).ok_or(Error::Other("invalid cursor"))?;
    let reader = call.key.read()?;
    let (hash, now) = (reader.whole(), call.key.now);
    if hash.tally().fields == 0 {
        start_reply(call, b"0", 0);
        return Ok(());
    }
    let Options { pattern, count, no_values } = Options::parse(&call.args[2..])?;
    let at_once = !reader.is_timed() || hash.tally().fields <= settings::host().listpack_entries;
    let mut cursor = if is_ours(cursor) && !at_once { cursor - OUR_CURSOR } else { 0 };
    let (mut found, mut seen) = (Vec::new(), 0);
    loop {
        let (fields, next) = hash.scan(cursor);
        // An empty page counts too, so that a call ends soon.
        seen += 1;
        found.extend(fields.inspect(|_| seen += 1).filter(|field| {
            field.deadline > now && pattern.is_none_or(|pattern| glob_matches(pattern.bytes(), field.name))
        }));
        cursor = next;
        if cursor == 0 || seen >= count && !at_once {
            break;
        }
    }
    let cursor = if cursor == 0 { 0 } else { cursor + OUR_CURSOR };
    start_reply(call, itoa::Buffer::new().format(cursor).as_bytes(), found.len() << u8::from(!no_values));
    for field in found {
        if no_values { call.reply_bytes(field.name) } else { reply_pair(call, field) }
    }
    Ok(())
}

fn start_reply(call: &Call, cursor: &[u8], len: usize) {
    call.reply_array(2);
    call.reply_bytes(cursor);
    call.reply_array(len);
}

/// The options of a scan without some, each of which is given with its value.
fn without<'a>(mut options: &[Arg<'a>], mut unwanted: impl FnMut(&[Arg<'a>]) -> bool) -> Vec<Arg<'a>> {
    let mut kept = Vec::new();
    while let Some(word) = options.first() {
        let option;
        (option, options) = options.split_at(if is(word, "novalues") { 1 } else { options.len().min(2) });
        if !unwanted(option) {
            kept.extend(option);
        }
    }
    kept
}

/// Has the host scan its own hash, and says whether it would.
fn scan_plain(call: &Call) -> bool {
    let (start, cursor) = (Str::new("0"), call.args[1]);
    let options = without(&call.args[2..], |option| is(option[0], "novalues") && !facts().has_hscan_novalues());
    let args =
        [&[call.key.name, if may_be_our_cursor(cursor.bytes()) { start.arg() } else { cursor }], &options[..]].concat();
    let Ok(reply) = call.call_as(Rights::Forwarded, c"hscan", &args) else { return false };
    match (reply.item(0), reply.item(1)) {
        (Some(cursor), Some(pairs)) if args.len() < call.args.len() => {
            let names: Vec<_> = pairs.items().step_by(2).collect();
            start_reply(call, cursor.bytes().unwrap_or_default(), names.len());
            names.iter().for_each(|name| call.reply_optional(name.bytes()));
        }
        _ => call.reply_with(&reply),
    }
    true
}

/// `SCAN cursor [MATCH pattern] [COUNT count] [TYPE type]`
pub fn scan(call: &Call) -> Result<()> {
    let mut wants_hashes = false;
    let options = without(&call.args[1..], |option| match option {
        [word, kind] if is(word, "type") => {
            wants_hashes = is(kind, "hash");
            true
        }
        _ => false,
    });
    if !wants_hashes || !registry::any_timed_in(call.db()) {
        return call.forward().ok_or(Fault::CommandDisabled.into());
    }
    // The host must tell the types apart: inside a cluster's transaction, a lookup sees only that transaction's slot.
    let scan_for = |kind| {
        let filter = ["TYPE", kind].map(Str::new);
        let args = [&call.args[..1], &options, Str::args(&filter)].concat();
        let reply = call.call(c"scan", &args)?.checked().map_err(Error::Host)?;
        let cursor = reply.item(0).and_then(|cursor| Some(cursor.bytes()?.to_vec()));
        Ok::<_, Error>((cursor.unwrap_or_default(), reply.item(1).map(|names| names.strings()).unwrap_or_default()))
    };
    let (cursor, plain, mut timed) = loop {
        // The two cover the same keys unless the first has expired some or moved a rehash on.
        let ((cursor, plain), (again, timed)) = (scan_for("hash")?, scan_for("timedhash")?);
        if cursor == again {
            break (cursor, plain, timed);
        }
    };
    if registry::earliest_deadline() <= call.key.now {
        let is_gone = |hash: &Hash| hash.all_expired(call.key.now);
        timed.retain(|name| !call.open(name.arg(), Mode::WRITE | Mode::NO_TOUCH).hash().is_some_and(is_gone));
    }
    start_reply(call, &cursor, plain.len() + timed.len());
    plain.iter().chain(&timed).for_each(|name| call.reply_bytes(name.bytes()));
    Ok(())
}
