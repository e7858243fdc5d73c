//! `XDELEX` and `XACKDEL`, for hosts that lack them. The host's `XACK` and `XDEL` do the work, and replicate.

use std::collections::BTreeSet;
use std::ffi::CStr;

use super::args::{Word, choice, is, positive, unsigned, until_nul};
use super::{Call, Error, Result};
use crate::host::{Arg, CallReply, Kind, Mode, Str};
use crate::keyspace::Fault;

const ABSENT: i64 = -1;
const DELETED: i64 = 1;
const STILL_NEEDED: i64 = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(u64, u64);

impl Id {
    pub fn parse(word: &[u8]) -> Option<Self> {
        let mut parts = until_nul(word).splitn(2, |&byte| byte == b'-').map(unsigned);
        (word.len() < 128).then_some(Self(parts.next()??, parts.next().unwrap_or(Some(0))?))
    }

    fn text(self) -> Str {
        Str::new(format!("{}-{}", self.0, self.1))
    }
}

/// What becomes of the references that consumer groups hold to an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum References {
    Keep,
    Delete,
    /// They keep the entry, and so does a group that has yet to read it.
    Respect,
}

pub struct Options<'a, W> {
    references: References,
    ids: &'a [W],
}

impl<'a, W: Word> Options<'a, W> {
    pub fn parse(mut args: &'a [W]) -> Result<Self> {
        let (mut references, mut ids) = (None, None);
        while let Some(word) = args.split_off_first().map(AsRef::as_ref) {
            let choices =
                [("keepref", References::Keep), ("delref", References::Delete), ("acked", References::Respect)];
            if is(word, "ids")
                && let Some(count) = args.split_off_first()
            {
                let count = positive(count).ok_or(Error::Other("Number of IDs must be a positive integer"))?;
                let mismatch = Error::Other("The `numids` parameter must match the number of arguments");
                ids = Some(args.split_off(..count).ok_or(mismatch)?);
            } else if references.replace(choice(word, &choices).ok_or(Error::Syntax)?).is_some() {
                return Err(Error::Syntax);
            }
        }
        let ids = ids.ok_or(Error::Other("IDS option is required"))?;
        Ok(Self { references: references.unwrap_or(References::Keep), ids })
    }
}

struct Group {
    name: Str,
    last_read: Id,
}

/// `XDELEX key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]`
pub fn xdelex(call: &Call) -> Result<()> {
    delete(call, None, &call.args[1..])
}

/// `XACKDEL key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]`
pub fn xackdel(call: &Call) -> Result<()> {
    delete(call, Some(call.args[1]), &call.args[2..])
}

fn delete(call: &Call, acking: Option<Arg>, args: &[Arg]) -> Result<()> {
    let exists = match call.open(call.key.name, Mode::WRITE).kind() {
        Kind::Stream => true,
        Kind::Missing => false,
        _ => return Err(Fault::WrongType.into()),
    };
    let Options { references, ids } = Options::parse(args)?;
    let needs_groups = exists && (acking.is_some() || references != References::Keep);
    let groups = if needs_groups { groups(call)? } else { Vec::new() };
    let mut codes = vec![ABSENT; ids.len()];
    if exists && acking.is_none_or(|name| groups.iter().any(|group| group.name.bytes() == name.bytes())) {
        let ids = ids.iter().map(|id| Id::parse(id.bytes())).collect::<Option<Vec<_>>>();
        let ids = ids.ok_or(Error::Other("Invalid stream ID specified as stream command argument"))?;
        let mut doomed = BTreeSet::new();
        for (id, code) in ids.into_iter().zip(&mut codes) {
            let text = id.text();
            let ack =
                |group: Arg| on_stream(call, c"XACK", &[group, text.arg()]).map(|reply| reply.integer() == Some(1));
            if acking.map(ack).transpose()? == Some(false) {
                continue;
            }
            if references == References::Respect && is_needed(call, &groups, id)? {
                *code = STILL_NEEDED;
                continue;
            }
            if references == References::Delete {
                groups.iter().try_for_each(|group| ack(group.name.arg()).map(drop))?;
            }
            let found = on_stream(call, c"xrange", &[text.arg(), text.arg()])?.item(0).is_some() && doomed.insert(id);
            if found || acking.is_some() {
                *code = DELETED;
            }
        }
        if !doomed.is_empty() {
            on_stream(call, c"XDEL", Str::args(&doomed.into_iter().map(Id::text).collect::<Vec<_>>()))?;
        }
    }
    call.reply_array(codes.len());
    codes.into_iter().for_each(|code| call.reply_integer(code));
    Ok(())
}

fn on_stream(call: &Call, command: &CStr, args: &[Arg]) -> Result<CallReply<'static>> {
    call.call(command, &[&[call.key.name], args].concat())?.checked().map_err(Error::Host)
}

fn groups(call: &Call) -> Result<Vec<Group>> {
    let reply = call.call(c"xinfo", &[Str::new("groups").arg(), call.key.name])?;
    let group = |info: CallReply| {
        let (name, last_read) = (info.value_of(b"name")?, info.value_of(b"last-delivered-id")?);
        Some(Group { name: Str::new(name.bytes()?), last_read: Id::parse(last_read.bytes()?)? })
    };
    reply.items().map(group).collect::<Option<_>>().ok_or(Fault::CommandDisabled.into())
}

/// Whether some group has yet to read or to acknowledge an entry.
fn is_needed(call: &Call, groups: &[Group], id: Id) -> Result<bool> {
    let (text, one) = (id.text(), Str::new("1"));
    for group in groups {
        let range = [group.name.arg(), text.arg(), text.arg(), one.arg()];
        if group.last_read < id || on_stream(call, c"xpending", &range)?.item(0).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
