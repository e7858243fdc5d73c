//! The command filter: a look at each command before the host looks it up.

use std::ffi::c_int;

use redis_module::raw;

use super::{Arg, Ctx, Global, Str};

static FILTER: Global<fn(&mut Filtered)> = Global::new(|_| ());
/// Lets the next command through. The host's own `NOSELF` would also hide commands that run nested under ours.
static BYPASS: Global<bool> = Global::new(false);

pub(super) fn bypass<T>(call: impl FnOnce() -> T) -> T {
    BYPASS.set(true);
    let result = call();
    // A call can fail before the filter has run.
    BYPASS.set(false);
    result
}

impl Ctx {
    pub fn register_filter(&self, filter: fn(&mut Filtered)) {
        extern "C" fn entry(raw: *mut raw::RedisModuleCommandFilterCtx) {
            if !BYPASS.with(std::mem::take) {
                FILTER.get()(&mut Filtered(raw));
            }
        }
        FILTER.set(filter);
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_RegisterCommandFilter(self.0, Some(entry), 0)) };
    }
}

/// A command on its way in.
pub struct Filtered(*mut raw::RedisModuleCommandFilterCtx);

// SAFETY, for each call below: the filter context is valid, and the host checks positions.
impl Filtered {
    #[inline]
    pub fn len(&self) -> usize {
        unsafe { api!(RedisModule_CommandFilterArgsCount(self.0)) as usize }
    }

    #[inline]
    pub fn arg(&self, index: usize) -> Option<Arg<'_>> {
        unsafe { Arg::from_raw(api!(RedisModule_CommandFilterArgGet(self.0, index as c_int))) }
    }

    pub fn args_from(&self, index: usize) -> impl Iterator<Item = Arg<'_>> {
        (index..).map_while(|index| self.arg(index))
    }

    pub fn names_clients() -> bool {
        unsafe { raw::RedisModule_CommandFilterGetClientId }.is_some()
    }

    /// Redis 7.0 does not say.
    #[inline]
    pub fn client_id(&self) -> Option<u64> {
        unsafe { raw::RedisModule_CommandFilterGetClientId.map(|get| get(self.0)) }
    }

    pub fn rename(&mut self, name: Str) {
        unsafe { api!(RedisModule_CommandFilterArgReplace(self.0, 0, name.into_raw())) };
    }

    #[inline]
    pub fn prepend(&mut self, word: Str) {
        unsafe { api!(RedisModule_CommandFilterArgInsert(self.0, 0, word.into_raw())) };
    }
}
