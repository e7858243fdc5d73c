//! The commands that handle a field's value and its TTL together.

use super::args::{self, Unit, Word, choice, is};
use super::ttl::{NO_LIST, SECOND_LIST, SHORT_LIST, field_count};
use super::{Call, Error, Result};
use crate::host::Arg;
use crate::keyspace::{Event, NewTtl, Origin, Update};
use crate::store::UnixMs;

/// The arguments of `HSETEX` and `HGETEX`.
pub struct Options<'a, W> {
    pub deadline: Option<UnixMs>,
    /// `KEEPTTL` or `PERSIST`.
    other_ttl: bool,
    /// `FXX` or `FNX`: whether all the fields must exist, or none.
    must_exist: Option<bool>,
    list: &'a [W],
}

impl<'a, W: Word> Options<'a, W> {
    #[inline]
    pub fn parse(mut args: &'a [W], sets: bool, now: UnixMs) -> Result<Self> {
        let mut options = Self { deadline: None, other_ttl: false, must_exist: None, list: &[] };
        let (other_ttl, second_ttl) = match sets {
            true => ("keepttl", "Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified"),
            false => ("persist", "Only one of EX, PX, EXAT, PXAT or PERSIST arguments can be specified"),
        };
        while let Some(word) = args.split_off_first().map(AsRef::as_ref) {
            if is(word, "fields") {
                if !options.list.is_empty() {
                    return Err(SECOND_LIST);
                }
                let count = args.first().ok_or(Error::Arity)?;
                let words = field_count(count).ok_or(Error::Other("invalid number of fields"))? << u8::from(sets);
                options.list = &args.split_off(..=words).ok_or(SHORT_LIST)?[1..];
                continue;
            }
            let unit = Unit::named(word);
            if unit.is_some() || is(word, other_ttl) {
                if options.deadline.is_some() || options.other_ttl {
                    return Err(Error::Other(second_ttl));
                }
                options.other_ttl = unit.is_none();
                if let Some(unit) = unit {
                    let time = args.split_off_first().ok_or(Error::Other("missing expire time"))?;
                    options.deadline = Some(unit.deadline(time, now)?);
                }
            } else if let Some(must_exist) = choice(word, &[("fxx", true), ("fnx", false)]).filter(|_| sets) {
                if options.must_exist.replace(must_exist).is_some() {
                    return Err(Error::Other("Only one of FXX or FNX arguments can be specified"));
                }
            } else {
                return Err(args::unknown(word));
            }
        }
        if options.list.is_empty() { Err(NO_LIST) } else { Ok(options) }
    }
}

/// `HSETEX key [FNX | FXX] [expiry | KEEPTTL] FIELDS numfields field value [field value ...]`
pub fn hsetex(call: &Call) -> Result<()> {
    let Options { deadline, other_ttl, must_exist, list } = Options::parse(&call.args[1..], true, call.clock())?;
    let names = || list.iter().copied().step_by(2);
    call.key.write(names(), |hash| {
        let allowed = must_exist.is_none_or(|wanted| names().all(|name| hash.has(name) == wanted));
        if allowed {
            // This is the form that rebuilds a `timedhash`, even one that has no TTL left.
            if call.key.origin == Origin::Effect {
                hash.promote();
            }
            hash.set(list, NewTtl::of(deadline, other_ttl), Event::Set);
        }
        call.reply_integer(allowed.into());
        Ok(())
    })
}

/// `HGETEX key [expiry | PERSIST] FIELDS numfields field [field ...]`
pub fn hgetex(call: &Call) -> Result<()> {
    let Options { deadline, other_ttl, list, .. } =
        call.type_first(Options::parse(&call.args[1..], false, call.clock()))?;
    get_and_update(call, list, Update::Retime(deadline.unwrap_or(UnixMs::NEVER)), |old| {
        deadline.is_some() || other_ttl && old.is_set()
    })
}

/// `HGETDEL key FIELDS numfields field [field ...]`
pub fn hgetdel(call: &Call) -> Result<()> {
    get_and_update(call, call.type_first(args::field_list(&call.args[1..]))?, Update::Delete, |_| true)
}

#[inline]
fn get_and_update(call: &Call, fields: &[Arg], update: Update, applies: impl Fn(UnixMs) -> bool) -> Result<()> {
    call.key.write(fields.iter().copied(), |hash| {
        call.reply_array(fields.len());
        hash.update(fields, update, |field| {
            call.reply_optional(field.map(|field| field.value));
            field.is_some_and(|field| applies(field.deadline))
        });
        Ok(())
    })
}
