//! The wall clock, which stands still inside a transaction or a script, as it does for keys.

use redis_module::raw;

use super::{Ctx, Flags, Global};
use crate::store::UnixMs;

static FROZEN: Global<Option<UnixMs>> = Global::new(None);

pub fn now() -> UnixMs {
    // SAFETY: takes nothing.
    UnixMs(unsafe { api!(RedisModule_Milliseconds()) }.max(0) as u64)
}

/// The time that the host goes by in the running callback, for its keys and its stream ids.
#[inline]
pub fn cached() -> UnixMs {
    // SAFETY: the pointer is written only while the module registers, and the function takes nothing.
    match unsafe { raw::RedisModule_CachedMicroseconds } {
        Some(cached) => UnixMs(unsafe { cached() }.max(0) as u64 / 1000),
        None => now(),
    }
}

/// The time for a command.
#[inline]
pub fn for_command(flags: Flags) -> UnixMs {
    if flags.intersects(Flags::TRANSACTION | Flags::SCRIPT) {
        FROZEN.with(|frozen| *frozen.get_or_insert_with(cached))
    } else {
        cached()
    }
}

/// To be called between one transaction or script and the next. A slow script lets other work cut in, which is not such a time.
#[inline]
pub fn thaw() {
    if FROZEN.get().is_some() && !Ctx::detached().flags().intersects(Flags::SCRIPT | Flags::TRANSACTION) {
        FROZEN.set(None);
    }
}
