//! The ordinary hash commands that read.

use super::args::{Word, integer_value, is};
use super::{Call, Error, Result};
use crate::store::Field;

/// The most fields that `HRANDFIELD` repeats, since their number does not depend on the hash.
const MAX_REPEATED: u64 = 10_000_000;

/// `HGET key field`
pub fn hget(call: &Call) -> Result<()> {
    call.key.read()?.each(&call.args[1..], |field| call.reply_optional(field.map(|field| field.value)));
    Ok(())
}

/// `HMGET key field [field ...]`
pub fn hmget(call: &Call) -> Result<()> {
    let (mut hash, names) = (call.key.read()?, &call.args[1..]);
    call.reply_array(names.len());
    hash.each(names, |field| call.reply_optional(field.map(|field| field.value)));
    Ok(())
}

/// `HEXISTS key field`
pub fn hexists(call: &Call) -> Result<()> {
    call.key.read()?.each(&call.args[1..], |field| call.reply_integer(field.is_some().into()));
    Ok(())
}

/// `HSTRLEN key field`
pub fn hstrlen(call: &Call) -> Result<()> {
    call.key.read()?.each(&call.args[1..], |field| call.reply_count(field.map_or(0, |field| field.value.len())));
    Ok(())
}

/// `HLEN key`
pub fn hlen(call: &Call) -> Result<()> {
    call.reply_count(call.key.read()?.len());
    Ok(())
}

/// `HKEYS key`
pub fn hkeys(call: &Call) -> Result<()> {
    list(call, |len| call.reply_array(len), |field| call.reply_bytes(field.name))
}

/// `HVALS key`
pub fn hvals(call: &Call) -> Result<()> {
    list(call, |len| call.reply_array(len), |field| call.reply_bytes(field.value))
}

/// `HGETALL key`
pub fn hgetall(call: &Call) -> Result<()> {
    list(call, |len| call.reply_map(len), |field| reply_pair(call, field))
}

#[inline]
pub fn reply_pair(call: &Call, field: Field) {
    call.reply_bytes(field.name);
    call.reply_bytes(field.value);
}

#[inline]
fn list(call: &Call, start: impl FnOnce(usize), each: impl FnMut(Field)) -> Result<()> {
    let reader = call.key.read()?;
    let hash = reader.whole();
    let len = hash.live_len(call.key.now);
    start(len);
    if len > 0 {
        hash.live_fields(call.key.now).for_each(each);
    }
    Ok(())
}

pub struct RandomCount {
    count: i64,
    with_values: bool,
}

impl RandomCount {
    pub fn parse(args: &[impl Word]) -> Result<Option<Self>> {
        let [count, rest @ ..] = args else { return Ok(None) };
        let count = integer_value(count)?;
        if count == i64::MIN {
            return Err(Error::Other(
                "value is out of range, value must between -9223372036854775807 and 9223372036854775807",
            ));
        }
        let with_values = match rest {
            [] => false,
            [word] if is(word, "withvalues") => true,
            _ => return Err(Error::Syntax),
        };
        if with_values && count.abs() > i64::MAX / 2 {
            return Err(Error::Other("value is out of range"));
        }
        Ok(Some(Self { count, with_values }))
    }
}

/// `HRANDFIELD key [count [WITHVALUES]]`
pub fn hrandfield(call: &Call) -> Result<()> {
    let count = RandomCount::parse(&call.args[1..])?;
    let reader = call.key.read()?;
    let (hash, now) = (reader.whole(), call.key.now);
    let Some(RandomCount { count, with_values }) = count else {
        call.reply_optional(hash.sample_distinct(now, 1).next().map(|field| field.name));
        return Ok(());
    };
    let wanted = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
    if count >= 0 {
        reply_sample(call, hash.sample_distinct(now, wanted), with_values);
    } else if count.unsigned_abs() <= MAX_REPEATED || hash.live_len(now) == 0 {
        reply_sample(call, hash.sample_repeating(now, wanted), with_values);
    } else {
        return Err(Error::Other("value is out of range: a negative count gives at most 10000000 fields"));
    }
    Ok(())
}

fn reply_sample<'a>(call: &Call, fields: impl ExactSizeIterator<Item = Field<'a>>, with_values: bool) {
    call.reply_array(fields.len() << u8::from(with_values && !call.is_resp3()));
    for field in fields {
        if with_values && call.is_resp3() {
            call.reply_array(2);
        }
        if with_values { reply_pair(call, field) } else { call.reply_bytes(field.name) }
    }
}
