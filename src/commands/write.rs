//! The ordinary hash commands that write.

use super::args::{integer, integer_value};
use super::{Call, Error, Result};
use crate::host::{Arg, LongDouble, Str};
use crate::keyspace::{Event, NewTtl, Update, Writer};

/// `HSET key field value [field value ...]`
pub fn hset(call: &Call) -> Result<()> {
    set_pairs(call, |hash, pairs| hash.verbatim().set(pairs, NewTtl::Clear, Event::Set))
        .map(|added| call.reply_count(added))
}

/// `HMSET key field value [field value ...]`
pub fn hmset(call: &Call) -> Result<()> {
    set_pairs(call, |hash, pairs| hash.set(pairs, NewTtl::Clear, Event::Set)).map(|_| call.reply_status(c"OK"))
}

#[inline]
fn set_pairs(call: &Call, set: impl FnOnce(&mut Writer, &[Arg]) -> usize) -> Result<usize> {
    let pairs = &call.args[1..];
    if pairs.len() % 2 == 1 {
        return Err(Error::Arity);
    }
    call.key.write(pairs.iter().copied().step_by(2), |hash| Ok(set(hash, pairs)))
}

/// `HSETNX key field value`
pub fn hsetnx(call: &Call) -> Result<()> {
    let name = call.args[1];
    call.key.write([name].into_iter(), |hash| {
        call.reply_count(if hash.has(name) { 0 } else { hash.set(&call.args[1..], NewTtl::Clear, Event::Set) });
        Ok(())
    })
}

/// `HDEL key field [field ...]`
pub fn hdel(call: &Call) -> Result<()> {
    let (names, mut deleted) = (&call.args[1..], 0);
    call.key.write(names.iter().copied(), |hash| {
        hash.update(names, Update::Delete, |field| {
            deleted += usize::from(field.is_some());
            true
        });
        call.reply_count(deleted);
        Ok(())
    })
}

/// `HINCRBY key field increment`
pub fn hincrby(call: &Call) -> Result<()> {
    let (name, increment) = (call.args[1], integer_value(call.args[2])?);
    call.key.write([name].into_iter(), |hash| {
        let old = hash.get(name, |field| field.map_or(Some(0), |field| integer(field.value)));
        let old = old.ok_or(Error::Other("hash value is not an integer"))?;
        let new = old.checked_add(increment).ok_or(Error::Other("increment or decrement would overflow"))?;
        hash.verbatim().set(&[name, Str::number(new).arg()], NewTtl::Keep, Event::IncrBy);
        call.reply_integer(new);
        Ok(())
    })
}

/// `HINCRBYFLOAT key field increment`
pub fn hincrbyfloat(call: &Call) -> Result<()> {
    let (name, increment) = (call.args[1], LongDouble::parse(call.args[2].bytes()).ok_or(Error::NotFloat("value"))?);
    if !increment.is_finite() {
        return Err(Error::Other("value is NaN or Infinity"));
    }
    call.key.write([name].into_iter(), |hash| {
        let old =
            hash.get(name, |field| field.map_or(Some(LongDouble::default()), |field| LongDouble::parse(field.value)));
        let old = old.ok_or(Error::Other("hash value is not a float"))?;
        let new = old.checked_add(increment).ok_or(Error::Other("increment would produce NaN or Infinity"))?.to_text();
        hash.set(&[name, new.arg()], NewTtl::Keep, Event::IncrByFloat);
        call.reply_bytes(new.bytes());
        Ok(())
    })
}
