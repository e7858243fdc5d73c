//! Which server this is, and what it can do.

use std::fmt;

use redis_module::raw;

use super::{Ctx, Flags, Global, LoadResult};

#[derive(Clone, Copy)]
pub struct Facts {
    valkey: bool,
    version: (u16, u16, u16),
    pub cluster: bool,
}

static FACTS: Global<Facts> = Global::new(Facts { valkey: false, version: (0, 0, 0), cluster: false });

#[inline]
pub fn facts() -> Facts {
    FACTS.get()
}

pub(super) fn find(ctx: &Ctx) -> LoadResult {
    // SAFETY: reads a pointer that is written only while the module registers. The function came with Redis 7.0.
    if unsafe { raw::RedisModule_LoadConfigs }.is_none() {
        return Err("this server is too old: hfe needs Redis 7.0 or later, or Valkey 7.2 or later".into());
    }
    let valkey = ctx.info_field(c"server", c"valkey_version");
    let text = valkey.clone().or_else(|| ctx.info_field(c"server", c"redis_version")).unwrap_or_default();
    let mut parts = text.split('.').map(|part| part.parse().unwrap_or_default());
    let mut part = || parts.next().unwrap_or_default();
    let (version, cluster) = ((part(), part(), part()), ctx.flags().contains(Flags::CLUSTER));
    FACTS.set(Facts { valkey: valkey.is_some(), version, cluster });
    Ok(())
}

impl Facts {
    #[inline]
    fn since(self, redis: (u16, u16), valkey: (u16, u16)) -> bool {
        (self.version.0, self.version.1) >= if self.valkey { valkey } else { redis }
    }

    /// Redis 7.0 lacks ACL categories for modules, dry runs, the cached clock and a filter's client id.
    #[inline]
    pub fn is_7_0(self) -> bool {
        !self.since((7, 2), (7, 2))
    }

    #[inline]
    pub fn has_field_ttls(self) -> bool {
        self.since((7, 4), (9, 0))
    }

    /// Whether a command that we call for a user knows that user, beyond the check of its name and keys.
    pub fn calls_run_as_user(self) -> bool {
        self.version >= (7, 0, 6)
    }

    /// Whether a transaction from the AOF is checked against the default user.
    pub fn checks_replayed_rights(self) -> bool {
        self.valkey || self.version < (8, 8, 0)
    }

    pub fn has_hscan_novalues(self) -> bool {
        self.since((7, 4), (8, 0))
    }

    /// Whether a primary can hold keys of a slot that is still another node's, fed by that node.
    pub fn imports_whole_slots(self) -> bool {
        self.cluster && self.since((8, 4), (9, 0))
    }

    /// Whether a keyspace event for another db leaves the running client in that db, once a module subscribes.
    pub fn events_switch_db(self) -> bool {
        self.valkey && self.version >= (8, 1, 0)
    }

    pub(super) fn is_valkey(self) -> bool {
        self.valkey
    }
}

impl fmt::Display for Facts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (major, minor, patch) = self.version;
        write!(out, "{} {major}.{minor}.{patch}", if self.valkey { "Valkey" } else { "Redis" })
    }
}
