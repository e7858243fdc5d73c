//! ACL users and their rights.

use std::ffi::{CStr, c_int};
use std::io;
use std::ptr::NonNull;

use redis_module::raw;
use smallvec::SmallVec;

use super::call::alias_of;
use super::{Arg, Ctx, OK, Str};

/// A named user. `ACL DELUSER` frees it, so it must not be kept past the callback that looked it up.
pub struct User(NonNull<raw::RedisModuleUser>);

impl User {
    pub fn named(name: Arg) -> Option<Self> {
        // SAFETY: the name is valid.
        NonNull::new(unsafe { api!(RedisModule_GetModuleUserFromUserName(name.raw())) }).map(Self)
    }

    /// The user of a connected client. A script's client and a module's are not connected.
    pub fn of_client(ctx: &Ctx, id: u64) -> Option<Self> {
        // SAFETY: the host returns a new string, or null.
        Self::named(unsafe { Str::from_raw(api!(RedisModule_GetClientUserNameById(ctx.0, id))) }?.arg())
    }

    /// Whether the user is denied a command that the host has. `args` must fit its arity, or the host may crash.
    pub fn is_denied(&self, command: &CStr, args: &[Arg]) -> bool {
        let command = Str::new(alias_of(command).as_deref().unwrap_or(command).to_bytes());
        let mut argv = SmallVec::<Arg, 8>::from(args);
        argv.insert(0, command.arg());
        // SAFETY: the user is valid, and an `Arg` is a string pointer.
        let status = unsafe {
            api!(RedisModule_ACLCheckCommandPermissions(self.0.as_ptr(), argv.as_mut_ptr().cast(), argv.len() as c_int))
        };
        status != OK && io::Error::last_os_error().raw_os_error() == Some(libc::EACCES)
    }

    /// Adds a denied command to `ACL LOG`.
    pub fn log_denial(&self, ctx: &Ctx, command: &CStr) {
        let (command, reason) =
            (Str::new(command.to_bytes()), raw::RedisModuleACLLogEntryReason_REDISMODULE_ACL_LOG_CMD);
        // SAFETY: all handles are valid.
        unsafe { api!(RedisModule_ACLAddLogEntry(ctx.0, self.0.as_ptr(), command.arg().raw(), reason)) };
    }
}

impl Drop for User {
    fn drop(&mut self) {
        // SAFETY: this frees the handle, and not the user.
        unsafe { api!(RedisModule_FreeModuleUser(self.0.as_ptr())) };
    }
}

impl Ctx {
    /// The name of the calling client's user, if it has one.
    pub fn user_name(&self) -> Option<Str> {
        // SAFETY: both return a new string. The second crashes for a client without a user, which the probe rules out.
        unsafe {
            Str::from_raw(api!(RedisModule_GetClientUserNameById(self.0, self.client_id()))).or_else(|| {
                let has_user = self.call_raw(c"C", c"", &[]).1 != libc::ENOTSUP;
                has_user.then(|| Str::from_raw(api!(RedisModule_GetCurrentUserName(self.0))))?
            })
        }
    }

    /// The host's error if the caller may not run a command, which also goes to `ACL LOG`. Not on Redis 7.0.
    pub fn denial(&self, command: &CStr, args: &[Arg]) -> Option<Vec<u8>> {
        let (reply, errno) = self.call_raw(c"CDv", command, args);
        (errno == libc::EACCES).then(|| reply.as_ref().and_then(|reply| reply.error()).unwrap_or(b"NOPERM").to_vec())
    }
}
