//! The floor: a module with no store, which pays only what the host charges every rerouted command.
//!
//! It reroutes `HGET` and `HPEXPIRE` to `FLOOR …`, checks the user, opens the key, and for a write
//! notifies and replicates, each in the plainest way that the module API offers. Its replies are constants.

use std::ffi::{CStr, c_int, c_long};
use std::{ptr, slice};

use redis_module::raw::{self, RedisModuleCommandFilterCtx, RedisModuleCtx, RedisModuleString};

type Context = *mut RedisModuleCtx;
type Argument = *mut RedisModuleString;

const OK: c_int = raw::REDISMODULE_OK as c_int;
const ERR: c_int = raw::REDISMODULE_ERR as c_int;
const VALUE: &CStr = c"sixteen-byte-val";

/// Calls a function of the module API. Every host that passes `Init` has the ones used here.
macro_rules! host {
    ($function:ident($($argument:expr),*)) => {
        raw::$function.unwrap_unchecked()($($argument),*)
    };
}

unsafe extern "C" fn reroute(filter: *mut RedisModuleCommandFilterCtx) {
    // SAFETY: the host passes a live filter context, whose command has at least its name.
    unsafe {
        let mut length = 0;
        let name = host!(RedisModule_CommandFilterArgGet(filter, 0));
        let name = host!(RedisModule_StringPtrLen(name, &raw mut length));
        let name = slice::from_raw_parts(name.cast::<u8>(), length);
        if name.eq_ignore_ascii_case(b"hget") || name.eq_ignore_ascii_case(b"hpexpire") {
            let container = host!(RedisModule_CreateString(ptr::null_mut(), c"FLOOR".as_ptr(), 5));
            host!(RedisModule_CommandFilterArgInsert(filter, 0, container));
        }
    }
}

/// Checks the user's right to the key and opens it, or replies with an error.
///
/// # Safety
/// `context` is that of a running command which a client with a user sent, and `key` is one of its arguments.
unsafe fn open(context: Context, key: Argument, right: u32, mode: u32) -> bool {
    // SAFETY: the caller's promise; each handle is released once, after its last use.
    unsafe {
        let name = host!(RedisModule_GetCurrentUserName(context));
        let user = host!(RedisModule_GetModuleUserFromUserName(name));
        let allowed = host!(RedisModule_ACLCheckKeyPermissions(user, key, right as c_int)) == OK;
        host!(RedisModule_FreeModuleUser(user));
        host!(RedisModule_FreeString(context, name));
        if !allowed {
            host!(RedisModule_ReplyWithError(context, c"NOPERM".as_ptr()));
            return false;
        }
        let handle = host!(RedisModule_OpenKey(context, key, mode as c_int));
        let exists = host!(RedisModule_KeyType(handle)) != raw::REDISMODULE_KEYTYPE_EMPTY as c_int;
        host!(RedisModule_CloseKey(handle));
        if !exists {
            host!(RedisModule_ReplyWithError(context, c"ERR no such key".as_ptr()));
        }
        exists
    }
}

/// FLOOR HGET key field
unsafe extern "C" fn hget(context: Context, arguments: *mut Argument, count: c_int) -> c_int {
    // SAFETY: the host passes a live context and `count` arguments.
    unsafe {
        let &[_, _, key, _] = slice::from_raw_parts(arguments, count as usize) else {
            return host!(RedisModule_WrongArity(context));
        };
        if open(context, key, raw::REDISMODULE_CMD_KEY_ACCESS, raw::REDISMODULE_READ) {
            host!(RedisModule_ReplyWithStringBuffer(context, VALUE.as_ptr(), VALUE.count_bytes()));
        }
    }
    OK
}

/// FLOOR HPEXPIRE key ms FIELDS numfields field [field ...]
unsafe extern "C" fn hpexpire(context: Context, arguments: *mut Argument, count: c_int) -> c_int {
    // SAFETY: the host passes a live context and `count` arguments; the format matches what follows it.
    unsafe {
        let &[_, _, key, ttl, _, _, ref fields @ ..] = slice::from_raw_parts(arguments, count as usize) else {
            return host!(RedisModule_WrongArity(context));
        };
        let mut ms = 0;
        if host!(RedisModule_StringToLongLong(ttl, &raw mut ms)) != OK {
            return host!(RedisModule_ReplyWithError(context, c"ERR not an integer".as_ptr()));
        }
        if !open(context, key, raw::REDISMODULE_CMD_KEY_UPDATE, raw::REDISMODULE_WRITE) {
            return OK;
        }
        let deadline = ms.saturating_add(host!(RedisModule_Milliseconds()));
        host!(RedisModule_SignalModifiedKey(context, key));
        let class = raw::REDISMODULE_NOTIFY_HASH as c_int;
        host!(RedisModule_NotifyKeyspaceEvent(context, class, c"hexpire".as_ptr(), key));
        host!(RedisModule_Replicate(
            context,
            c"FLOOR".as_ptr(),
            c"cslclv".as_ptr(),
            c"HPEXPIREAT".as_ptr(),
            key,
            deadline,
            c"FIELDS".as_ptr(),
            fields.len() as i64,
            fields.as_ptr(),
            fields.len()
        ));
        host!(RedisModule_ReplyWithArray(context, fields.len() as c_long));
        for _ in fields {
            host!(RedisModule_ReplyWithLongLong(context, 1));
        }
    }
    OK
}

/// The entry point.
///
/// # Safety
/// Only the host calls it, with the context of the load.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(context: Context, _: *mut Argument, _: c_int) -> c_int {
    let commands: [(&CStr, raw::RedisModuleCmdFunc, &CStr); 3] = [
        (c"hget", Some(hget), c"readonly fast"),
        (c"hpexpire", Some(hpexpire), c"write fast"),
        // The name that writes are replicated under; nothing here replays it.
        (c"hpexpireat", Some(hpexpire), c"write fast"),
    ];
    // SAFETY: `Init` fills in the API before anything else uses it.
    unsafe {
        let name = c"floor".as_ptr();
        if raw::Export_RedisModule_Init(context, name, 1, raw::REDISMODULE_APIVER_1 as c_int) != OK
            || host!(RedisModule_CreateCommand(context, name, None, c"".as_ptr(), 0, 0, 0)) != OK
        {
            return ERR;
        }
        let options = raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED as c_int;
        host!(RedisModule_SetModuleOptions(context, options));
        let parent = host!(RedisModule_GetCommand(context, name));
        for (name, handler, flags) in commands {
            if host!(RedisModule_CreateSubcommand(parent, name.as_ptr(), handler, flags.as_ptr(), 2, 2, 1)) != OK {
                return ERR;
            }
        }
        host!(RedisModule_RegisterCommandFilter(context, Some(reroute), 0));
    }
    OK
}
