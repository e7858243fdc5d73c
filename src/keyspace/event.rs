//! Keyspace events, and the subkey channels that name their fields.

use std::ffi::CStr;

use super::Visit;
use crate::host::{Arg, EventClass, Flags, Str};
use crate::settings::{self, SubkeyChannels};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Set,
    IncrBy,
    IncrByFloat,
    Delete,
    Expire,
    Persist,
    Expired,
}

impl Event {
    fn name(self) -> &'static CStr {
        match self {
            Self::Set => c"hset",
            Self::IncrBy => c"hincrby",
            Self::IncrByFloat => c"hincrbyfloat",
            Self::Delete => c"hdel",
            Self::Expire => c"hexpire",
            Self::Persist => c"hpersist",
            Self::Expired => c"hexpired",
        }
    }

    /// `fields` is empty unless [`names_fields`] holds.
    #[inline]
    pub(super) fn raise(self, visit: &Visit, fields: &[Str]) {
        visit.ctx.notify(EventClass::HASH, self.name(), visit.name);
        if !fields.is_empty() {
            self.publish_fields(visit, Str::args(fields));
        }
    }

    fn publish_fields(self, visit: &Visit, fields: &[Arg]) {
        let sized = |bytes: &[u8]| [format!("{}:", bytes.len()).as_bytes(), bytes].concat();
        let list = fields.iter().map(|field| sized(field.bytes())).collect::<Vec<_>>().join(&b',');
        let (event, key, channels) = (self.name().to_bytes(), visit.name.bytes(), settings::subkey_channels());
        let publish = |family: &str, topic: &[&[u8]], message: &[&[u8]]| {
            let channel = [format!("__{family}@{}__:", visit.ctx.db()).into_bytes(), topic.concat()].concat();
            visit.ctx.publish(Str::new(channel).arg(), Str::new(message.concat()).arg());
        };
        if channels.contains(SubkeyChannels::SPACE) {
            publish("subkeyspace", &[key], &[event, b"|", &list]);
        }
        if channels.contains(SubkeyChannels::EVENT) {
            publish("subkeyevent", &[event], &[&sized(key), b"|", &list]);
        }
        if channels.contains(SubkeyChannels::ITEM) && !key.contains(&b'\n') {
            fields.iter().for_each(|field| publish("subkeyspaceitem", &[key, b"\n", field.bytes()], &[event]));
        }
        if channels.contains(SubkeyChannels::SPACE_EVENT) {
            publish("subkeyspaceevent", &[event, b"|", key], &[&list]);
        }
    }
}

/// Whether events go to subkey channels too. In a cluster a module's message reaches every node, so replicas send none.
#[inline]
pub(super) fn names_fields(visit: &Visit) -> bool {
    !settings::subkey_channels().is_empty()
        && visit.ctx.notifies(EventClass::HASH)
        && !visit.flags.contains(Flags::CLUSTER | Flags::REPLICA)
}
