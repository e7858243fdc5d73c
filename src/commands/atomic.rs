//! Our own commands on single fields and deadlines: `HFE.SET`, `HFE.DELEX`, `HFE.GET` and `HFE.NEXT`.

use smallvec::SmallVec;

use super::args::{self, Unit, Word, choice, is};
use super::read::reply_pair;
use super::ttl::time_or_none;
use super::{Call, Error, Result};
use crate::host::{Arg, Str};
use crate::keyspace::{Event, NewTtl, Update, Writer};
use crate::store::{Field, UnixMs};

/// Whether the value must be equal.
const COMPARISONS: [(&str, bool); 2] = [("ifeq", true), ("ifne", false)];

/// Whether a field meets a comparison with a value, if there is one.
#[inline]
fn meets(field: Option<Field>, comparison: Option<(bool, impl Word)>) -> bool {
    comparison.is_none_or(|(equal, value)| field.is_some_and(|field| field.value == value.as_ref()) == equal)
}

pub struct SetOptions<W> {
    must_exist: Option<bool>,
    comparison: Option<(bool, W)>,
    get: bool,
    pub deadline: Option<UnixMs>,
    keep_ttl: bool,
    max_len: Option<usize>,
}

impl<W: Word> SetOptions<W> {
    /// As in `SET`, an option may come again, and its rivals may not, except `NX` or `XX` after a comparison.
    #[inline]
    pub fn parse(mut args: &[W], now: UnixMs) -> Result<Self> {
        let mut options =
            Self { must_exist: None, comparison: None, get: false, deadline: None, keep_ttl: false, max_len: None };
        let mut expiry: Option<(Unit, W)> = None;
        while let Some(word) = args.split_off_first().map(AsRef::as_ref) {
            let mut value = || args.split_off_first().copied().ok_or(Error::Syntax);
            let mut clashes = false;
            if let Some(unit) = Unit::named(word) {
                clashes = expiry.replace((unit, value()?)).is_some_and(|old| old.0 != unit);
            } else if let Some(equal) = choice(word, &COMPARISONS) {
                let earlier = options.comparison.replace((equal, value()?));
                clashes = options.must_exist.is_some() || earlier.is_some_and(|old| old.0 != equal);
            } else if let Some(exists) = choice(word, &[("nx", false), ("xx", true)]) {
                clashes = options.must_exist.replace(exists) == Some(!exists);
            } else if is(word, "get") {
                options.get = true;
            } else if is(word, "keepttl") {
                options.keep_ttl = true;
            } else if is(word, "maxlen") {
                options.max_len =
                    Some(args::positive(value()?).ok_or(Error::Other("MAXLEN must be a positive integer"))?);
            } else {
                return Err(Error::Syntax);
            }
            if clashes || options.keep_ttl && expiry.is_some() {
                return Err(Error::Syntax);
            }
        }
        options.deadline = expiry.map(|(unit, time)| unit.positive_deadline(time, now)).transpose()?;
        Ok(options)
    }
}

/// `HFE.SET key field value [NX | XX | IFEQ value | IFNE value] [GET] [expiry | KEEPTTL] [MAXLEN count]`
pub fn set(call: &Call) -> Result<()> {
    let SetOptions { must_exist, comparison, get, deadline, keep_ttl, max_len } =
        SetOptions::parse(&call.args[3..], call.clock())?;
    let name = call.args[1];
    call.key.write([name].into_iter(), |hash| {
        let allowed = must_exist.is_none_or(|exists| hash.has(name) == exists)
            && (comparison.is_none() || hash.get(name, |field| meets(field, comparison)));
        let stays = deadline.is_none_or(|deadline| deadline > call.key.now);
        let surplus = match max_len {
            Some(max_len) if allowed => surplus(hash, name, max_len - usize::from(stays), call.key.now)?,
            _ => SmallVec::new(),
        };
        match get {
            true => hash.get(name, |field| call.reply_optional(field.map(|field| field.value))),
            false if allowed => call.reply_status(c"OK"),
            false => call.reply_null(),
        }
        if allowed {
            hash.set(&call.args[1..3], NewTtl::of(deadline, keep_ttl), Event::Set);
        }
        if !surplus.is_empty() {
            hash.update(Str::args(&surplus), Update::Delete, |_| true);
        }
        Ok(())
    })
}

/// The fields to remove so that at most `room` are left beside `name`.
fn surplus(writer: &Writer, name: Arg, room: usize, now: UnixMs) -> Result<SmallVec<Str, 2>> {
    let own = writer.get(name, |field| field.map(|field| field.deadline));
    let (len, hash) = writer.census();
    let untimed = if hash.tally().timed == 0 { len } else { hash.tally().fields - hash.tally().timed };
    if untimed - usize::from(own == Some(UnixMs::NEVER)) > room {
        return Err(Error::Other("MAXLEN cannot be met without removing fields that have no TTL"));
    }
    let others = hash.soonest(now).filter(|field| field.name != name.bytes());
    Ok(others.take((len - usize::from(own.is_some())).saturating_sub(room)).map(|field| Str::new(field.name)).collect())
}

/// `HFE.DELEX key field [IFEQ value | IFNE value]`
pub fn delex(call: &Call) -> Result<()> {
    let condition = match call.args[2..] {
        [] => None,
        [test, value] => Some((choice(test.bytes(), &COMPARISONS).ok_or(Error::Syntax)?, value)),
        _ => return Err(Error::Syntax),
    };
    call.key.write([call.args[1]].into_iter(), |hash| {
        hash.update(&call.args[1..2], Update::Delete, |field| {
            let deleted = field.is_some() && meets(field, condition);
            call.reply_integer(deleted.into());
            deleted
        });
        Ok(())
    })
}

/// `HFE.GET key FIELDS numfields field [field ...]`
pub fn get(call: &Call) -> Result<()> {
    let mut hash = call.key.read()?;
    let names = args::field_list(&call.args[1..])?;
    call.reply_array(names.len());
    hash.each(names, |field| {
        let Some(field) = field else { return call.reply_null() };
        call.reply_array(2);
        call.reply_bytes(field.value);
        call.reply_integer(time_or_none(Unit::PXAT, field.deadline, call.key.now));
    });
    Ok(())
}

/// `HFE.NEXT key [COUNT count]`
pub fn next(call: &Call) -> Result<()> {
    let count = match call.args[1..] {
        [] => 1,
        [word, count] if is(word, "count") => {
            args::positive(count).ok_or(Error::Other("COUNT must be a positive integer"))?
        }
        _ => return Err(Error::Syntax),
    };
    let reader = call.key.read()?;
    let hash = reader.may_have_ttls().then(|| reader.whole());
    let fields: SmallVec<Field, 4> = hash.iter().flat_map(|hash| hash.soonest(call.key.now).take(count)).collect();
    call.reply_array(fields.len());
    for field in fields {
        call.reply_array(3);
        reply_pair(call, field);
        call.reply_integer(Unit::PXAT.express(field.deadline, call.key.now));
    }
    Ok(())
}
