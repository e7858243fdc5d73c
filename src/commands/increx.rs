//! `HFE.INCREX`: a bounded increment with a TTL.

use super::args::{Unit, Word, choice, integer, is};
use super::{Call, Error, Result};
use crate::host::{Arg, Ctx, LongDouble, Str};
use crate::keyspace::{Event, NewTtl, Update};
use crate::store::UnixMs;

pub struct Options<W> {
    /// The increment, and whether it is a float.
    by: Option<(bool, W)>,
    bounds: [Option<W>; 2],
    saturate: bool,
    expiry: Option<(Unit, W)>,
    persist: bool,
    /// `ENX`
    only_first_ttl: bool,
    /// A syntax error ended the parsing. Redis reports a bad increment before it first.
    malformed: bool,
}

impl<W: Word> Options<W> {
    #[inline]
    pub fn parse(args: &[W]) -> Self {
        let mut options = Self {
            by: None,
            bounds: [None; 2],
            saturate: false,
            expiry: None,
            persist: false,
            only_first_ttl: false,
            malformed: false,
        };
        options.malformed = options.read(args).is_none();
        options
    }

    #[inline]
    fn read(&mut self, mut args: &[W]) -> Option<()> {
        while let Some(word) = args.split_off_first().map(AsRef::as_ref) {
            let mut value = || args.split_off_first().copied();
            let raise = |flag| std::mem::replace(flag, true);
            let repeated = if let Some(unit) = Unit::named(word) {
                self.expiry.replace((unit, value()?)).is_some()
            } else if self.by.is_none()
                && let Some(float) = choice(word, &[("byint", false), ("byfloat", true)])
            {
                self.by = Some((float, value()?));
                false
            } else if let Some(side) = choice(word, &[("lbound", 0), ("ubound", 1)]) {
                self.bounds[side].replace(value()?).is_some()
            } else if is(word, "enx") {
                raise(&mut self.only_first_ttl)
            } else if is(word, "saturate") {
                raise(&mut self.saturate)
            } else {
                !is(word, "persist") || raise(&mut self.persist)
            };
            if repeated || self.persist && (self.expiry.is_some() || self.only_first_ttl) {
                return None;
            }
        }
        Some(())
    }
}

/// The default is zero.
trait Number: Copy + Default {
    const EVENT: Event;
    const TOO_FAR: Error;

    fn parse(text: &[u8], what: &'static str) -> Result<Self>;
    fn limits() -> [Self; 2];
    fn is_finite(self) -> bool;
    fn is_less(self, other: Self) -> bool;
    fn plus(self, other: Self) -> Option<Self>;
    fn minus(self, other: Self) -> Option<Self>;
    fn text(self) -> Str;
    fn reply(self, ctx: &Ctx);
}

impl Number for i64 {
    const EVENT: Event = Event::IncrBy;
    const TOO_FAR: Error = Error::Other("applied increment would overflow");

    fn parse(text: &[u8], what: &'static str) -> Result<Self> {
        integer(text).ok_or(Error::NotInteger(what))
    }
    fn limits() -> [Self; 2] {
        [Self::MIN, Self::MAX]
    }
    fn is_finite(self) -> bool {
        true
    }
    fn is_less(self, other: Self) -> bool {
        self < other
    }
    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }
    fn minus(self, other: Self) -> Option<Self> {
        self.checked_sub(other)
    }
    fn text(self) -> Str {
        Str::number(self)
    }
    fn reply(self, ctx: &Ctx) {
        ctx.reply_integer(self);
    }
}

impl Number for LongDouble {
    const EVENT: Event = Event::IncrByFloat;
    const TOO_FAR: Error = Error::Other("applied increment would be Infinity");

    fn parse(text: &[u8], what: &'static str) -> Result<Self> {
        Self::parse(text).ok_or(Error::NotFloat(what))
    }
    fn limits() -> [Self; 2] {
        Self::limits()
    }
    fn is_finite(self) -> bool {
        self.is_finite()
    }
    fn is_less(self, other: Self) -> bool {
        self.is_less(other)
    }
    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }
    fn minus(self, other: Self) -> Option<Self> {
        self.checked_sub(other)
    }
    fn text(self) -> Str {
        self.to_text()
    }
    fn reply(self, ctx: &Ctx) {
        ctx.reply_long_double(self);
    }
}

/// `HFE.INCREX key field [BYINT n | BYFLOAT x] [LBOUND a] [UBOUND b] [SATURATE] [expiry | PERSIST] [ENX]`
pub fn increx(call: &Call) -> Result<()> {
    let options = Options::parse(&call.args[2..]);
    match options.by {
        Some((true, by)) => increase(call, &options, <LongDouble as Number>::parse(by.bytes(), "Increment")?),
        Some((false, by)) => increase(call, &options, i64::parse(by.bytes(), "Increment")?),
        None => increase(call, &options, 1),
    }
}

fn increase<N: Number>(call: &Call, options: &Options<Arg>, by: N) -> Result<()> {
    if !by.is_finite() {
        return Err(Error::Other("BYFLOAT increment cannot be Infinity"));
    }
    if options.malformed {
        return Err(Error::Syntax);
    }
    let bound =
        |side: usize, what| options.bounds[side].map_or(Ok(N::limits()[side]), |bound| N::parse(bound.bytes(), what));
    let (low, high) = (bound(0, "LBOUND")?, bound(1, "UBOUND")?);
    if high.is_less(low) {
        return Err(Error::Other("LBOUND can't be greater than UBOUND"));
    }
    if options.only_first_ttl && options.expiry.is_none() {
        return Err(Error::Other("ENX flag requires an expiration"));
    }
    let deadline = options.expiry.map(|(unit, time)| unit.positive_deadline(time, call.clock())).transpose()?;

    let name = call.args[1];
    let (value, applied) = call.key.write([name].into_iter(), |hash| {
        let (old, had_ttl) = hash.get(name, |field| match field {
            Some(field) => N::parse(field.value, "value").map(|old| (old, field.deadline.is_set())),
            None => Ok((N::default(), false)),
        })?;
        if !old.is_finite() {
            return Err(Error::Other("value cannot be Infinity"));
        }
        let new = match old.plus(by) {
            Some(sum) if !sum.is_less(low) && !high.is_less(sum) => sum,
            _ if !options.saturate => return Ok((old, N::default())),
            Some(sum) if sum.is_less(low) => low,
            None if by.is_less(N::default()) => low,
            _ => high,
        };
        let applied = new.minus(old).ok_or(N::TOO_FAR)?;
        let deadline = deadline.filter(|_| !(options.only_first_ttl && had_ttl));
        hash.set(&[name, new.text().arg()], NewTtl::of(deadline, true), N::EVENT);
        if options.persist && had_ttl {
            hash.update(&[name], Update::Retime(UnixMs::NEVER), |_| true);
        }
        Ok((new, applied))
    })?;
    call.reply_array(2);
    value.reply(call);
    applied.reply(call);
    Ok(())
}
