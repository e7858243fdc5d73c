//! `SORT` with patterns that name hash fields, which the host looks up in its own hashes only.

use std::cmp::Ordering;

use super::args::{Word, integer, is, until_nul};
use super::table::ReportKey;
use super::{Call, Error, Result};
use crate::host::{Arg, CallReply, Flags, KeyFlags, Kind, Mode, Refusal, Rights, Str, User, c_text, facts};
use crate::keyspace::{Origin, registry};

pub struct Options<W> {
    by: Option<W>,
    /// Some `BY` pattern has no star.
    unsorted: bool,
    limit: [i64; 2],
    gets: Vec<W>,
    descending: bool,
    alpha: bool,
    /// The position of the last destination.
    store: Option<usize>,
    /// All but `STORE`.
    others: Vec<W>,
}

impl<W: Word> Options<W> {
    /// `None` for what the host refuses.
    pub fn parse(args: &[W], may_store: bool) -> Option<Self> {
        let (gets, others) = (Vec::new(), Vec::new());
        let mut options = Self {
            by: None,
            unsorted: false,
            limit: [0, -1],
            gets,
            descending: false,
            alpha: false,
            store: None,
            others,
        };
        let mut rest = args;
        while let Some(word) = rest.split_off_first() {
            let start = args.len() - rest.len() - 1;
            if is(word, "asc") || is(word, "desc") {
                options.descending = is(word, "desc");
            } else if is(word, "alpha") {
                options.alpha = true;
            } else if is(word, "limit") {
                options.limit = [integer(rest.split_off_first()?)?, integer(rest.split_off_first()?)?];
            } else if is(word, "by") {
                let pattern = *rest.split_off_first()?;
                options.unsorted |= !until_nul(pattern.as_ref()).contains(&b'*');
                options.by = Some(pattern);
            } else if is(word, "get") {
                options.gets.push(*rest.split_off_first()?);
            } else if is(word, "store") && may_store && rest.split_off_first().is_some() {
                options.store = Some(start + 1);
                continue;
            } else {
                return None;
            }
            options.others.extend(&args[start..args.len() - rest.len()]);
        }
        Some(options)
    }
}

pub fn find_keys(words: &[Arg], report: ReportKey) {
    report(1, KeyFlags::RO | KeyFlags::ACCESS);
    if let Some(at) = words.get(2..).and_then(|args| Options::parse(args, true)?.store) {
        report(2 + at, KeyFlags::OW | KeyFlags::UPDATE);
    }
}

/// `SORT key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC | DESC] [ALPHA] [STORE destination]`
pub fn sort(call: &Call, may_store: bool) -> Result<()> {
    let source = call.args[0];
    let options = Options::parse(&call.args[1..], may_store);
    let Some(mut options) =
        options.filter(|_| registry::any_timed_in(call.db()) || call.key.flags.contains(Flags::SCRIPT))
    else {
        call.reply_with(&as_caller(call, call.args)?);
        return Ok(());
    };
    // An empty run meets the host's refusals: for the source's type, in a cluster, and for the user's rights.
    let nothing = ["BY", "nosort", "LIMIT", "0", "0"].map(Str::new);
    as_caller(call, &[&[source], &options.others[..], Str::args(&nothing)].concat())?.checked().map_err(Error::Host)?;

    // The host gives a set an order wherever the result could be replicated.
    let must_repeat = options.store.is_some() || call.key.flags.contains(Flags::SCRIPT);
    if options.unsorted && must_repeat && call.open(source, Mode::WRITE | Mode::NO_TOUCH).kind() == Kind::Set {
        (options.unsorted, options.alpha, options.by) = (false, true, None);
    }
    let elements = if options.unsorted {
        elements(call, options.limit, options.descending)?
    } else {
        sorted(call, elements(call, [0, -1], false)?, &options)?
    };
    let gets =
        elements.iter().flat_map(|element| options.gets.iter().map(move |&pattern| look_up(call, pattern, element)));
    let output: Vec<_> = match options.gets.is_empty() {
        true => elements.iter().map(|element| Some(element.arg().to_owned())).collect(),
        false => gets.collect::<Result<_>>()?,
    };
    if let Some(at) = options.store {
        let list: Vec<_> = output.into_iter().map(|item| item.unwrap_or_else(|| Str::new(""))).collect();
        call.visit(call.args[1 + at]).store_sorted(Str::args(&list))?;
        call.reply_count(list.len());
    } else {
        call.reply_array(output.len());
        output.iter().for_each(|item| call.reply_optional(item.as_ref().map(Str::bytes)));
    }
    Ok(())
}

fn as_caller(call: &Call, args: &[Arg]) -> Result<CallReply<'static>> {
    let name = call.command.doc.name;
    if call.key.origin != Origin::Local {
        return Ok(call.call_as(Rights::Forwarded, name, args)?);
    }
    // Only access to all keys gives access to the empty one.
    let is_restricted = |user: User| user.is_denied(name, &[Str::new("").arg()]);
    if !facts().calls_run_as_user()
        && call.user_name().and_then(|user| User::named(user.arg())).is_some_and(is_restricted)
    {
        return Err(Error::Other("BY and GET options of SORT denied due to insufficient ACL permissions."));
    }
    match call.call_as(Rights::Caller, name, args) {
        Err(Refusal::NoUser) => Ok(call.call_as(Rights::Forwarded, name, args)?),
        reply => Ok(reply?),
    }
}

/// A range of the source's elements, in their own order.
fn elements(call: &Call, [offset, count]: [i64; 2], descending: bool) -> Result<Vec<Str>> {
    let words = ["BY", "nosort", if descending { "DESC" } else { "ASC" }, "LIMIT"].map(Str::new);
    let limit = [offset, count].map(Str::number);
    let args = [&call.args[..1], Str::args(&words), Str::args(&limit)].concat();
    Ok(call.call(call.command.doc.name, &args)?.checked().map_err(Error::Host)?.strings())
}

fn sorted(call: &Call, elements: Vec<Str>, options: &Options<Arg>) -> Result<Vec<Str>> {
    let mut weighed = Vec::with_capacity(elements.len());
    for element in elements {
        let weight = options.by.map_or_else(|| Ok(Some(element.arg().to_owned())), |by| look_up(call, by, &element))?;
        let score =
            weight.as_ref().filter(|_| !options.alpha).map_or(Some(0.0), |weight| c_text::to_double(weight.arg()));
        weighed.push((
            score.ok_or(Error::Other("One or more scores can't be converted into double"))?,
            weight,
            element,
        ));
    }
    weighed.sort_by(|(a_score, a_weight, a), (b_score, b_weight, b)| {
        let order = match (a_weight, b_weight) {
            _ if !options.alpha => {
                a_score.partial_cmp(b_score).unwrap_or(Ordering::Equal).then_with(|| a.bytes().cmp(b.bytes()))
            }
            (Some(a), Some(b)) if options.store.is_some() => a.bytes().cmp(b.bytes()),
            (Some(a), Some(b)) => c_text::collate(a.arg(), b.arg()),
            _ => a_weight.is_some().cmp(&b_weight.is_some()),
        };
        if options.descending { order.reverse() } else { order }
    });
    let [offset, count] = options.limit.map(|bound| usize::try_from(bound).ok());
    Ok(weighed.into_iter().skip(offset.unwrap_or(0)).take(count.unwrap_or(usize::MAX)).map(|item| item.2).collect())
}

/// The string or the hash field that a pattern names for an element.
fn look_up(call: &Call, pattern: Arg, element: &Str) -> Result<Option<Str>> {
    let (pattern, visible) = (pattern.bytes(), until_nul(pattern.bytes()));
    if visible == b"#" {
        return Ok(Some(element.arg().to_owned()));
    }
    let Some(star) = memchr::memchr(b'*', visible) else { return Ok(None) };
    let arrow = memchr::memmem::find(&visible[star..], b"->").map(|at| star + at).filter(|at| at + 2 < visible.len());
    let key =
        Str::new([&pattern[..star], element.bytes(), &pattern[star + 1..arrow.unwrap_or(pattern.len())]].concat());
    let Some(at) = arrow else { return Ok(call.call(c"get", &[key.arg()])?.bytes().map(Str::new)) };
    let (visit, mut value) = (call.visit(key.arg()), None);
    if let Ok(mut hash) = visit.read() {
        hash.each(&[Str::new(&pattern[at + 2..]).arg()], |field| value = field.map(|field| Str::new(field.value)));
    }
    Ok(value)
}
