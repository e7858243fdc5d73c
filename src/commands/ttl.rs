//! Setting, reading and dropping the TTLs of fields.

use super::args::{self, Unit, Word, choice, is};
use super::{Call, Error, Result};
use crate::keyspace::Update;
use crate::store::UnixMs;

const NO_FIELD: i64 = -2;
const NO_TTL: i64 = -1;
pub const SECOND_LIST: Error = Error::Other("FIELDS keyword specified multiple times");
pub const NO_LIST: Error = Error::Other("missing FIELDS argument");
pub const SHORT_LIST: Error = Error::Other("wrong number of arguments");

#[derive(Clone, Copy)]
enum Condition {
    Always,
    Nx,
    Xx,
    Gt,
    Lt,
}

impl Condition {
    /// A field without a TTL has the latest deadline of all.
    #[inline]
    fn allows(self, old: UnixMs, new: UnixMs) -> bool {
        match self {
            Self::Always => true,
            Self::Nx => !old.is_set(),
            Self::Xx => old.is_set(),
            Self::Gt => new > old,
            Self::Lt => new < old,
        }
    }
}

pub struct Expire<'a, W> {
    pub deadline: UnixMs,
    condition: Condition,
    fields: &'a [W],
}

impl<'a, W: Word> Expire<'a, W> {
    #[inline]
    pub fn parse(mut args: &'a [W], unit: Unit, now: UnixMs) -> Result<Self> {
        let deadline = unit.deadline(*args.split_off_first().ok_or(Error::Arity)?, now)?;
        let (mut condition, mut conditions, mut fields) = (Condition::Always, 0u8, None);
        while let Some(word) = args.split_off_first().map(AsRef::as_ref) {
            if is(word, "fields") {
                if fields.is_some() {
                    return Err(SECOND_LIST);
                }
                let [count, _, ..] = args else {
                    return Err(Error::Other("FIELDS requires at least numfields and one field argument"));
                };
                let count = field_count(count).ok_or(Error::Other("Parameter `numFields` should be greater than 0"))?;
                fields = Some(&args.split_off(..=count).ok_or(SHORT_LIST)?[1..]);
            } else {
                let choices =
                    [("nx", Condition::Nx), ("xx", Condition::Xx), ("gt", Condition::Gt), ("lt", Condition::Lt)];
                condition = choice(word, &choices).ok_or_else(|| args::unknown(word))?;
                conditions |= 1 << condition as u8;
            }
        }
        let fields = fields.ok_or(NO_LIST)?;
        if conditions.count_ones() > 1 {
            return Err(Error::Other("Multiple condition flags specified"));
        }
        Ok(Self { deadline, condition, fields })
    }
}

#[inline]
pub fn field_count(word: &impl Word) -> Option<usize> {
    args::positive(word).filter(|&count| count <= i32::MAX as usize)
}

/// `HEXPIRE key time [NX | XX | GT | LT] FIELDS numfields field [field ...]`, and its kin
pub fn expire(call: &Call, unit: Unit) -> Result<()> {
    let Expire { deadline, condition, fields } = call.type_first(Expire::parse(&call.args[1..], unit, call.clock()))?;
    let done = if deadline > call.key.now { 1 } else { 2 };
    call.key.write(fields.iter().copied(), |hash| {
        call.reply_array(fields.len());
        hash.update(fields, Update::Retime(deadline), |field| {
            let code = field.map_or(NO_FIELD, |field| done * i64::from(condition.allows(field.deadline, deadline)));
            call.reply_integer(code);
            code > 0
        });
        Ok(())
    })
}

/// `HTTL key FIELDS numfields field [field ...]`, and its kin
pub fn time(call: &Call, unit: Unit) -> Result<()> {
    let mut hash = call.key.read()?;
    let fields = args::field_list(&call.args[1..])?;
    call.reply_array(fields.len());
    hash.each(fields, |field| {
        call.reply_integer(field.map_or(NO_FIELD, |field| time_or_none(unit, field.deadline, call.key.now)))
    });
    Ok(())
}

#[inline]
pub fn time_or_none(unit: Unit, deadline: UnixMs, now: UnixMs) -> i64 {
    if deadline.is_set() { unit.express(deadline, now) } else { NO_TTL }
}

/// `HPERSIST key FIELDS numfields field [field ...]`
pub fn hpersist(call: &Call) -> Result<()> {
    let fields = call.type_first(args::field_list(&call.args[1..]))?;
    call.key.write(fields.iter().copied(), |hash| {
        call.reply_array(fields.len());
        hash.update(fields, Update::Retime(UnixMs::NEVER), |field| {
            let code = field.map_or(NO_FIELD, |field| if field.deadline.is_set() { 1 } else { NO_TTL });
            call.reply_integer(code);
            code > 0
        });
        Ok(())
    })
}
