//! What the host tells us unasked: server events, keyspace events, timers and `INFO`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, null_mut};

use redis_module::raw;

use super::{Arg, Ctx, Global, LoadResult, OK, check, facts};

#[derive(Clone, Copy)]
pub enum Event {
    Cron {
        hz: u32,
    },
    BeforeSleep,
    ConfigChanged,
    Disconnected {
        client: u64,
    },
    /// About to empty one db, or all.
    Flush {
        db: Option<usize>,
        in_background: bool,
    },
    SwapDb(usize, usize),
    LoadStarted {
        aof: bool,
    },
    LoadEnded,
    /// A replica starts to load a primary's data beside its own.
    SideLoadStarted,
    SideLoadEnded {
        adopted: bool,
    },
}

static ON_EVENT: Global<fn(&Ctx, Event)> = Global::new(|_, _| ());

pub fn subscribe(ctx: &Ctx, handler: fn(&Ctx, Event)) -> LoadResult {
    ON_EVENT.set(handler);
    let ids = [
        raw::REDISMODULE_EVENT_CRON_LOOP,
        raw::REDISMODULE_EVENT_EVENTLOOP,
        raw::REDISMODULE_EVENT_CONFIG,
        raw::REDISMODULE_EVENT_CLIENT_CHANGE,
        raw::REDISMODULE_EVENT_FLUSHDB,
        raw::REDISMODULE_EVENT_SWAPDB,
        raw::REDISMODULE_EVENT_LOADING,
        raw::REDISMODULE_EVENT_REPL_ASYNC_LOAD,
    ];
    ids.into_iter().try_for_each(|id| {
        let event = raw::RedisModuleEvent { id, dataver: 1 };
        // SAFETY: the context is valid.
        check(unsafe { api!(RedisModule_SubscribeToServerEvent(ctx.0, event, Some(on_event))) }, "a server event")
    })
}

unsafe extern "C" fn on_event(
    ctx: *mut raw::RedisModuleCtx,
    event: raw::RedisModuleEvent,
    sub: u64,
    data: *mut c_void,
) {
    use raw::*;
    // SAFETY: each event comes with version 1 of the structure that is read for it.
    let event = unsafe {
        match (event.id, sub) {
            (REDISMODULE_EVENT_EVENTLOOP, REDISMODULE_SUBEVENT_EVENTLOOP_BEFORE_SLEEP) => Event::BeforeSleep,
            (REDISMODULE_EVENT_CRON_LOOP, _) => Event::Cron { hz: (*data.cast::<RedisModuleCronLoopInfo>()).hz as u32 },
            (REDISMODULE_EVENT_CONFIG, _) => Event::ConfigChanged,
            (REDISMODULE_EVENT_CLIENT_CHANGE, REDISMODULE_SUBEVENT_CLIENT_CHANGE_DISCONNECTED) => {
                Event::Disconnected { client: (*data.cast::<RedisModuleClientInfo>()).id }
            }
            (REDISMODULE_EVENT_FLUSHDB, REDISMODULE_SUBEVENT_FLUSHDB_START) => {
                let flush = &*data.cast::<RedisModuleFlushInfo>();
                Event::Flush { db: flush.dbnum.try_into().ok(), in_background: flush.sync == 0 }
            }
            (REDISMODULE_EVENT_SWAPDB, _) => {
                let swap = &*data.cast::<RedisModuleSwapDbInfo>();
                Event::SwapDb(swap.dbnum_first as usize, swap.dbnum_second as usize)
            }
            (REDISMODULE_EVENT_LOADING, REDISMODULE_SUBEVENT_LOADING_ENDED | REDISMODULE_SUBEVENT_LOADING_FAILED) => {
                Event::LoadEnded
            }
            (REDISMODULE_EVENT_LOADING, _) => Event::LoadStarted { aof: sub == REDISMODULE_SUBEVENT_LOADING_AOF_START },
            (REDISMODULE_EVENT_REPL_ASYNC_LOAD, REDISMODULE_SUBEVENT_REPL_ASYNC_LOAD_STARTED) => Event::SideLoadStarted,
            (REDISMODULE_EVENT_REPL_ASYNC_LOAD, _) => {
                Event::SideLoadEnded { adopted: sub == REDISMODULE_SUBEVENT_REPL_ASYNC_LOAD_COMPLETED }
            }
            _ => return,
        }
    };
    ON_EVENT.get()(&Ctx(ctx), event);
}

type KeyHandler = fn(&Ctx, &[u8], Arg);

static ON_KEY_EVENT: Global<Option<KeyHandler>> = Global::new(None);

pub fn watches_keys() -> bool {
    ON_KEY_EVENT.get().is_some()
}

/// Subscribes to generic keyspace events, such as `rename_to`, unless that is done already.
#[inline]
pub fn watch_keys(handler: KeyHandler) {
    unsafe extern "C" fn entry(
        ctx: *mut raw::RedisModuleCtx,
        _class: c_int,
        event: *const c_char,
        key: *mut raw::RedisModuleString,
    ) -> c_int {
        // SAFETY: the event's name and the key live through this call.
        if let (Some(handler), Some(key)) = (ON_KEY_EVENT.get(), unsafe { Arg::from_raw(key) }) {
            handler(&Ctx(ctx), unsafe { CStr::from_ptr(event) }.to_bytes(), key);
        }
        OK
    }
    if ON_KEY_EVENT.with(|slot| slot.replace(handler)).is_none() {
        let mut classes = raw::REDISMODULE_NOTIFY_GENERIC;
        // Without such a subscriber, Redis drops a migrated slot's keys in the background and never calls `unlink`.
        if facts().imports_whole_slots() && !facts().is_valkey() {
            classes |= raw::REDISMODULE_NOTIFY_KEY_TRIMMED;
        }
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_SubscribeToKeyspaceEvents(Ctx::detached().0, classes, Some(entry))) };
    }
}

/// A timer that has not fired. Stopping one that is firing would free it twice.
pub struct Timer(raw::RedisModuleTimerID);

impl Timer {
    /// Of timers that are already due, the one with the lowest `ms` fires first.
    pub fn start(ctx: &Ctx, ms: i64, callback: fn(&Ctx)) -> Self {
        unsafe extern "C" fn entry(ctx: *mut raw::RedisModuleCtx, callback: *mut c_void) {
            // SAFETY: this is the function pointer that was passed below.
            (unsafe { std::mem::transmute::<*mut c_void, fn(&Ctx)>(callback) })(&Ctx(ctx));
        }
        // SAFETY: the context is valid.
        Self(unsafe { api!(RedisModule_CreateTimer(ctx.0, ms, Some(entry), callback as *mut c_void)) })
    }

    pub fn stop(self, ctx: &Ctx) {
        // SAFETY: the host checks the id.
        unsafe { api!(RedisModule_StopTimer(ctx.0, self.0, null_mut())) };
    }
}

/// Makes the host's next sleep end at once.
pub fn skip_sleep() {
    extern "C" fn nothing(_: *mut c_void) {}
    // SAFETY: the callback ignores its argument.
    unsafe { api!(RedisModule_EventLoopAddOneShot(Some(nothing), null_mut())) };
}

/// Our section of `INFO`. The host puts `hfe_` before each name.
pub struct Info(*mut raw::RedisModuleInfoCtx);

static ON_INFO: Global<fn(&Info)> = Global::new(|_| ());

// SAFETY, for each call below: the handle is valid through the callback.
impl Info {
    pub fn register(ctx: &Ctx, report: fn(&Info)) {
        extern "C" fn entry(info: *mut raw::RedisModuleInfoCtx, crashed: c_int) {
            // After a crash our state may be half changed.
            if crashed == 0 && unsafe { api!(RedisModule_InfoAddSection(info, ptr::null())) } == OK {
                ON_INFO.get()(&Info(info));
            }
        }
        ON_INFO.set(report);
        unsafe { api!(RedisModule_RegisterInfoFunc(ctx.0, Some(entry))) };
    }

    pub fn number(&self, name: &CStr, value: u64) {
        unsafe { api!(RedisModule_InfoAddFieldULongLong(self.0, name.as_ptr(), value)) };
    }

    pub fn text(&self, name: &CStr, value: &CStr) {
        unsafe { api!(RedisModule_InfoAddFieldCString(self.0, name.as_ptr(), value.as_ptr())) };
    }
}
