//! A small safe face on the module API.
//!
//! Every `unsafe` block here leans on two facts. The host calls the module only while it holds its global lock, and a
//! handle (context, string, key, reply) is valid for as long as the wrapper that borrows or owns it.

/// Calls a function that every supported host has. [`init`] refuses older hosts, so its pointer is set.
macro_rules! api {
    ($name:ident($($argument:expr),* $(,)?)) => {
        redis_module::raw::$name.unwrap_unchecked()($($argument),*)
    };
}

mod acl;
#[cfg(not(any(test, fuzzing)))]
mod alloc;
pub mod c_text;
mod call;
pub mod clock;
mod command;
mod config;
mod context;
pub mod events;
mod facts;
mod filter;
mod global;
mod key;
mod long_double;
mod reply;
mod string;
mod value;

use std::ffi::c_int;
use std::io::Write;

use redis_module::raw;

pub use acl::User;
pub use call::{CallReply, Refusal, Rights, learn_alias};
pub use command::{ArgDoc, ArgKind, CommandDoc, Dispatch, KeyFlags, Keys};
pub use config::TextSetting;
pub use context::{AOF_CLIENT, Ctx, EventClass, Flags, Target, log_notice, log_warning, memory_ratio, paused};
pub use facts::facts;
pub use filter::Filtered;
pub use global::Global;
pub use key::{Key, KeyCursor, Kind, Mode};
pub use long_double::LongDouble;
pub use string::{Arg, Str};
pub use value::{Defrag, Digest, Io, KeyRef, ValueId, ValueType};

const OK: c_int = 0;
const ERR: c_int = 1;

/// Why the module cannot load, for the server's log.
pub type LoadResult = Result<(), String>;

fn check(status: c_int, what: &str) -> LoadResult {
    (status == OK).ok_or_else(|| format!("the server refused {what}"))
}

/// Registers the module and runs `load`.
///
/// # Safety
///
/// `ctx` and `argc` must be those that the host gave to `RedisModule_OnLoad`.
pub unsafe fn init(ctx: *mut raw::RedisModuleCtx, argc: c_int, load: fn(&Ctx) -> LoadResult) -> c_int {
    let part = |digits: &str| digits.parse::<c_int>().unwrap_or_default();
    let version = part(env!("CARGO_PKG_VERSION_MAJOR")) * 10_000
        + part(env!("CARGO_PKG_VERSION_MINOR")) * 100
        + part(env!("CARGO_PKG_VERSION_PATCH"));
    // SAFETY: the caller vouches for `ctx`. Nothing has allocated yet.
    if unsafe { raw::Export_RedisModule_Init(ctx, c"hfe".as_ptr(), version, 1) } != OK {
        return ERR;
    }
    let ctx = Ctx(ctx);
    let loaded = facts::find(&ctx).and_then(|()| {
        if argc > 0 {
            return Err("loadmodule takes no arguments: put each setting on a line of its own, \
                        such as `hfe.active-expire no`, in redis.conf or module.conf"
                .into());
        }
        ctx.set_up();
        long_double::set_up();
        load(&ctx)
    });
    let Err(reason) = loaded else { return OK };
    ctx.log(c"warning", &format!("Cannot load: {reason}"));
    Ctx::tear_down();
    ERR
}

/// Defines the entry point that the host looks for.
#[macro_export]
#[doc(hidden)]
macro_rules! entry_point {
    ($load:path) => {
        /// Called by the server when it loads the module.
        ///
        /// # Safety
        ///
        /// For the server alone to call.
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn RedisModule_OnLoad(
            ctx: *mut redis_module::raw::RedisModuleCtx,
            _argv: *mut *mut redis_module::raw::RedisModuleString,
            argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            // SAFETY: these are the host's own arguments.
            unsafe { $crate::host::init(ctx, argc, $load) }
        }
    };
}

/// Stops the server without saving anything.
pub fn halt(reason: &str) -> ! {
    log_warning(reason);
    _ = writeln!(std::io::stderr(), "hfe: {reason}");
    // SAFETY: this is how the host itself gives up on a file that it cannot load.
    unsafe { libc::exit(1) }
}
