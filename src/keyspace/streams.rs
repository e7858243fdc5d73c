//! Expiry streams: a record of each expired field.

use std::iter;

use super::{Fault, STATS, Visit};
use crate::host::{Arg, Ctx, Flags, Global, Refusal, Str, facts, log_warning};
use crate::settings::{self, TAG};
use crate::store::{Field, UnixMs, glob_matches};

/// A mass expiry must not fill the disk with warnings.
const WARNINGS_A_SECOND: u32 = 100;

/// The second in which an entry was last lost, and how many were in it.
static RECENT_LOSSES: Global<(u64, u32)> = Global::new((0, 0));

/// The streams that one key's expiries go to, and the entries on their way there.
#[derive(Default)]
pub struct Streams {
    names: Vec<Str>,
    entries: Vec<(UnixMs, [Str; 2])>,
}

impl Streams {
    /// Fails if one of them cannot be written here yet, in which case no field may be deleted.
    #[inline]
    pub fn of(visit: &Visit) -> Result<Self, Fault> {
        let mut streams = Self::default();
        let Some(rules) = settings::stream_rules().filter(|_| !visit.flags.contains(Flags::REPLICA)) else {
            return Ok(streams);
        };
        let key = visit.name.bytes();
        for rule in rules.iter().filter(|rule| glob_matches(&rule.pattern, key)) {
            let name = Str::new(stream_name(&rule.stream, key));
            if facts().cluster && !is_writable(visit.ctx, name.arg()) {
                return Err(Fault::SlotMoving);
            }
            if streams.names.iter().all(|other| other.bytes() != name.bytes()) {
                streams.names.push(name);
            }
        }
        Ok(streams)
    }

    #[inline]
    pub fn record(&mut self, field: Field) {
        if !self.names.is_empty() {
            self.entries.push((field.deadline, [field.name, field.value].map(Str::new)));
        }
    }

    /// Each `XADD` replicates itself with its id, in the transaction that holds the `HDEL`.
    pub fn append(&mut self, visit: &Visit) {
        if self.entries.is_empty() {
            return;
        }
        self.entries.sort_by_key(|entry| entry.0);
        let [id, key, field, value, deadline] = ["*", "key", "field", "value", "deadline"].map(Str::new);
        let cap = settings::stream_maxlen().map(|len| [Str::new("MAXLEN"), Str::new("~"), Str::number(len)]);
        for stream in &self.names {
            for (at, [name, content]) in &self.entries {
                let at = Str::number(at.0);
                let mut args: Vec<_> = iter::once(stream).chain(cap.iter().flatten()).map(Str::arg).collect();
                args.extend([id.arg(), key.arg(), visit.name]);
                args.extend([&field, name, &value, content, &deadline, &at].map(Str::arg));
                let reply = visit.ctx.call(c"XADD", &args);
                match reply.as_ref().map_or(Some(&b"the server refused XADD"[..]), |reply| reply.error()) {
                    None => STATS.with(|stats| stats.stream_entries += 1),
                    Some(error) => report_loss(visit, stream, name, error),
                }
            }
        }
    }
}

/// While a slot moves, its streams must not be created on either node, since the other may have them.
fn is_writable(ctx: &Ctx, stream: Arg) -> bool {
    let exists = |ctx: &Ctx| ctx.call(c"exists", &[stream]).map(|reply| reply.integer() == Some(1));
    // A client that has sent `ASKING` is let in to the importing node, and the detached context is not.
    exists(ctx).and_then(|found| if found { Ok(true) } else { exists(&Ctx::detached()) }).err()
        != Some(Refusal::Cluster)
}

fn report_loss(visit: &Visit, stream: &Str, field: &Str, error: &[u8]) {
    let lost = STATS.with(|stats| {
        stats.stream_errors += 1;
        stats.stream_errors
    });
    let (second, (last_second, count)) = (visit.now.0 / 1000, RECENT_LOSSES.get());
    let count = if second == last_second { count + 1 } else { 1 };
    RECENT_LOSSES.set((second, count));
    if count <= WARNINGS_A_SECOND {
        let show = |bytes: &[u8]| bytes[..bytes.len().min(128)].escape_ascii().to_string();
        let [field, key, stream, error] = [field.bytes(), visit.name.bytes(), stream.bytes(), error].map(show);
        log_warning(&format!(
            "The expiry of field '{field}' of '{key}' was not written to the stream '{stream}' ({lost} lost so far): {error}"
        ));
    }
}

fn stream_name(template: &[u8], key: &[u8]) -> Vec<u8> {
    match memchr::memmem::find(template, TAG) {
        Some(at) => [&template[..=at], &hash_tag(key), &template[at + TAG.len() - 1..]].concat(),
        None => template.to_vec(),
    }
}

/// What puts a name into the slot of `key` when it stands in braces.
fn hash_tag(key: &[u8]) -> Vec<u8> {
    let after_brace = memchr::memchr(b'{', key).map(|open| &key[open + 1..]);
    let tag = after_brace.and_then(|rest| Some(&rest[..memchr::memchr(b'}', rest)?])).filter(|tag| !tag.is_empty());
    let tag = tag.unwrap_or(key);
    if !tag.is_empty() && !tag.contains(&b'}') {
        return tag.to_vec();
    }
    // Such a name cannot stand in braces, so the least number of its slot does.
    let slot = |bytes: &[u8]| crc16::State::<crc16::XMODEM>::calculate(bytes) % 16384;
    let (wanted, mut digits) = (slot(tag), itoa::Buffer::new());
    let number = (0u32..).find(|&number| slot(digits.format(number).as_bytes()) == wanted);
    number.unwrap_or_default().to_string().into_bytes()
}

#[cfg(test)]
mod tests {
    use super::stream_name;

    #[test]
    fn a_stream_takes_the_slot_of_its_key() {
        for (key, stream) in
            [("a{u1}b", "x:{u1}:y"), ("plain", "x:{plain}:y"), ("a{b", "x:{a{b}:y"), ("", "x:{3560}:y")]
        {
            assert_eq!(stream_name(b"x:{tag}:y", key.as_bytes()), stream.as_bytes());
        }
    }
}
