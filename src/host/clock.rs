//! The wall clock, which stands still inside a transaction or a script, as it does for keys.

use std::ffi::c_void;
use std::ptr::null_mut;

use redis_module::raw;

use super::{Ctx, Flags, Global};
use crate::store::UnixMs;

static FROZEN: Global<Option<UnixMs>> = Global::new(None);
static THAWS_BY_ITSELF: Global<bool> = Global::new(false);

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
pub fn for_command(ctx: &Ctx, flags: Flags) -> UnixMs {
    if flags.intersects(Flags::TRANSACTION | Flags::SCRIPT) {
        FROZEN.get().unwrap_or_else(|| freeze(ctx))
    } else {
        cached()
    }
}

fn freeze(ctx: &Ctx) -> UnixMs {
    extern "C" fn afterwards(_: *mut raw::RedisModuleCtx, _: *mut c_void) {
        thaw();
    }
    // SAFETY: the pointer is written only while the module registers, the context is valid, and the job has no data.
    unsafe {
        if let Some(add_job) = raw::RedisModule_AddPostNotificationJob.filter(|_| THAWS_BY_ITSELF.get()) {
            add_job(ctx.0, Some(afterwards), null_mut(), None);
        }
    }
    FROZEN.with(|frozen| *frozen.insert(cached()))
}

/// For while transactions and scripts may start unseen: from Redis 7.2, the filter sees a postponed one only on arrival.
pub fn thaw_by_itself(on: bool) {
    THAWS_BY_ITSELF.set(on);
}

/// To be called between one transaction or script and the next. A slow script lets other work cut in, which is not such a time.
#[inline]
pub fn thaw() {
    if FROZEN.get().is_some() && !Ctx::detached().flags().intersects(Flags::SCRIPT | Flags::TRANSACTION) {
        FROZEN.set(None);
    }
}
