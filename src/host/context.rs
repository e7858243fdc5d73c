//! The context of one callback: its client, its db, and what it tells the rest of the server.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null_mut;

use bitflags::bitflags;
use redis_module::raw;

use super::{Arg, Global, OK, facts};

pub struct Ctx(pub(super) *mut raw::RedisModuleCtx);

bitflags! {
    #[derive(Clone, Copy)]
    pub struct Flags: u32 {
        const SCRIPT = raw::REDISMODULE_CTX_FLAGS_LUA;
        const TRANSACTION = raw::REDISMODULE_CTX_FLAGS_MULTI;
        const REPLICA = raw::REDISMODULE_CTX_FLAGS_SLAVE;
        const CLUSTER = raw::REDISMODULE_CTX_FLAGS_CLUSTER;
        const AOF = raw::REDISMODULE_CTX_FLAGS_AOF;
        const FROM_PRIMARY = raw::REDISMODULE_CTX_FLAGS_REPLICATED;
        const LOADING = raw::REDISMODULE_CTX_FLAGS_LOADING;
        const ASYNC_LOADING = raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING;
        const RESP3 = raw::REDISMODULE_CTX_FLAGS_RESP3;
    }

    #[derive(Clone, Copy)]
    pub struct EventClass: c_int {
        const GENERIC = raw::REDISMODULE_NOTIFY_GENERIC;
        const LIST = raw::REDISMODULE_NOTIFY_LIST;
        const HASH = raw::REDISMODULE_NOTIFY_HASH;
    }
}

/// Who receives a replicated command.
#[derive(Clone, Copy)]
pub enum Target {
    Both,
    Replicas,
    Aof,
}

type MustObey = unsafe extern "C" fn(*mut raw::RedisModuleCtx) -> c_int;

static DETACHED: Global<*mut raw::RedisModuleCtx> = Global::new(null_mut());
/// Valkey's test, which also knows the client that imports a slot.
static MUST_OBEY: Global<Option<MustObey>> = Global::new(None);

pub const AOF_CLIENT: u64 = u64::MAX;
const VALKEY_HANDLES_SLOT_MIGRATION: u32 = 1 << 5;

impl Ctx {
    pub(super) fn set_up(&self) {
        let mut options = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
            | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
            | raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED;
        if facts().is_valkey() && facts().has_field_ttls() {
            options |= VALKEY_HANDLES_SLOT_MIGRATION;
        }
        let mut must_obey: Option<MustObey> = None;
        // SAFETY: `GetApi` writes a function of that signature, or nothing.
        unsafe {
            api!(RedisModule_SetModuleOptions(self.0, options as c_int));
            api!(RedisModule_GetApi(c"ValkeyModule_MustObeyClient".as_ptr(), (&raw mut must_obey).cast::<c_void>()));
            DETACHED.set(api!(RedisModule_GetDetachedThreadSafeContext(self.0)));
        }
        MUST_OBEY.set(must_obey);
    }

    /// Undoes [`Self::set_up`], if that ran, after a failed load.
    pub(super) fn tear_down() {
        let detached = DETACHED.with(|slot| std::mem::replace(slot, null_mut()));
        if !detached.is_null() {
            // SAFETY: the context is ours, and the host will make no more callbacks.
            unsafe { api!(RedisModule_FreeThreadSafeContext(detached)) };
        }
    }

    /// A context with no caller, for callbacks that are given none. It must not write to the keyspace.
    pub fn detached() -> Self {
        Self(DETACHED.get())
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        // SAFETY: the context is valid.
        Flags::from_bits_retain(unsafe { api!(RedisModule_GetContextFlags(self.0)) } as u32)
    }

    #[inline]
    pub fn client_id(&self) -> u64 {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetClientId(self.0)) }
    }

    /// Whether the command comes from a primary, the AOF or a slot's previous owner.
    #[inline]
    pub fn is_replayed(&self, flags: Flags) -> bool {
        flags.contains(Flags::FROM_PRIMARY)
            || flags.contains(Flags::LOADING) && self.client_id() == AOF_CLIENT
            // SAFETY: the context is valid.
            || flags.contains(Flags::CLUSTER) && MUST_OBEY.get().is_some_and(|test| unsafe { test(self.0) } != 0)
    }

    /// Whether we may delete on our own account: on a primary that is neither loading nor paused.
    pub fn may_delete(&self) -> bool {
        !self.flags().intersects(Flags::REPLICA | Flags::LOADING | Flags::ASYNC_LOADING) && !paused()
    }

    #[inline]
    pub fn db(&self) -> usize {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetSelectedDb(self.0)) as usize }
    }

    /// False if there is no such db.
    pub fn select(&self, db: usize) -> bool {
        // SAFETY: the context is valid, and the host checks the number.
        unsafe { api!(RedisModule_SelectDb(self.0, db as c_int)) == OK }
    }

    /// Queues a command for replicas and the AOF. False if the host has no command of that name.
    #[inline]
    pub fn replicate(&self, target: Target, command: &CStr, args: &[Arg]) -> bool {
        let format = match target {
            Target::Both => c"v",
            Target::Replicas => c"Av",
            Target::Aof => c"Rv",
        };
        // SAFETY: `v` takes an array of strings and its length.
        unsafe {
            api!(RedisModule_Replicate(self.0, command.as_ptr(), format.as_ptr(), args.as_ptr(), args.len())) == OK
        }
    }

    /// Queues the running command, as it came, for replicas and the AOF.
    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_ReplicateVerbatim(self.0)) };
    }

    /// Breaks `WATCH` and invalidates client-side caches.
    pub fn signal_modified(&self, key: Arg) {
        // SAFETY: both handles are valid.
        unsafe { api!(RedisModule_SignalModifiedKey(self.0, key.raw())) };
    }

    /// Raises a keyspace event. Other modules run under it, so no key may be open.
    pub fn notify(&self, class: EventClass, event: &CStr, key: Arg) {
        // SAFETY: both handles are valid.
        unsafe { api!(RedisModule_NotifyKeyspaceEvent(self.0, class.bits(), event.as_ptr(), key.raw())) };
    }

    /// Whether `notify-keyspace-events` has the class.
    pub fn notifies(&self, class: EventClass) -> bool {
        // SAFETY: takes nothing.
        unsafe { api!(RedisModule_GetNotifyKeyspaceEvents()) & class.bits() != 0 }
    }

    pub fn publish(&self, channel: Arg, message: Arg) {
        // SAFETY: all handles are valid.
        unsafe { api!(RedisModule_PublishMessage(self.0, channel.raw(), message.raw())) };
    }

    /// One field of the host's `INFO`.
    pub fn info_field(&self, section: &CStr, field: &CStr) -> Option<String> {
        // SAFETY: the text belongs to `info`, and is copied before that is freed.
        unsafe {
            let info = api!(RedisModule_GetServerInfo(self.0, section.as_ptr()));
            let text = api!(RedisModule_ServerInfoGetFieldC(info, field.as_ptr()));
            let text = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
            api!(RedisModule_FreeServerInfo(self.0, info));
            text
        }
    }

    pub(super) fn log(&self, level: &CStr, message: &str) {
        let message = CString::new(message).unwrap_or_default();
        // SAFETY: the message is an argument, and never the format.
        unsafe { api!(RedisModule_Log(self.0, level.as_ptr(), c"%s".as_ptr(), message.as_ptr())) }
    }
}

pub fn log_notice(message: &str) {
    Ctx::detached().log(c"notice", message);
}

pub fn log_warning(message: &str) {
    Ctx::detached().log(c"warning", message);
}

/// Whether writes are paused, by `CLIENT PAUSE`, a failover or a shutdown.
#[inline]
pub fn paused() -> bool {
    // SAFETY: takes nothing.
    unsafe { api!(RedisModule_AvoidReplicaTraffic()) != 0 }
}

/// Used memory over `maxmemory`, or 0 without a limit.
pub fn memory_ratio() -> f32 {
    // SAFETY: takes nothing.
    unsafe { api!(RedisModule_GetUsedMemoryRatio()) }
}
