//! `HSCAN`, and `SCAN ... TYPE hash`.

use super::args::{Word, integer_value, is, unsigned};
use super::read::reply_pair;
use super::{Call, Error, Result};
use crate::host::{Arg, CallReply, Kind, Mode, Rights, Str, facts};
use crate::keyspace::Fault;
use crate::settings;
use crate::store::glob_matches;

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
    if args.len() == call.args.len() {
        call.reply_with(&reply);
    } else {
        reply_filtered(call, &reply, |at, _| at % 2 == 0);
    }
    true
}

/// Passes on the host's reply to a scan, with only some of its items.
fn reply_filtered(call: &Call, reply: &CallReply, mut keep: impl FnMut(usize, Arg) -> bool) {
    let (Some(cursor), Some(items)) = (reply.item(0), reply.item(1)) else { return call.reply_with(reply) };
    let items = items.strings().into_iter().enumerate();
    let kept: Vec<_> = items.filter(|(at, item)| keep(*at, item.arg())).collect();
    start_reply(call, cursor.bytes().unwrap_or_default(), kept.len());
    kept.iter().for_each(|(_, item)| call.reply_bytes(item.bytes()));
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
    if !wants_hashes {
        return call.forward().then_some(()).ok_or(Fault::CommandDisabled.into());
    }
    let reply = call.call(c"scan", &[&call.args[..1], &options].concat())?;
    reply_filtered(call, &reply, |_, name| {
        let key = call.open(name, Mode::WRITE | Mode::NO_TOUCH);
        key.kind() == Kind::Plain || key.hash().is_some_and(|hash| !hash.all_expired(call.key.now))
    });
    Ok(())
}
