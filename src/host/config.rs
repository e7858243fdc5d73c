//! Settings that the host parses, reports and rewrites for us.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use redis_module::raw::RedisModuleString;

use super::{Arg, Ctx, ERR, Global, LoadResult, OK, Str, check};

/// A setting that is text, empty by default.
pub struct TextSetting {
    /// As it was given. The host only borrows it for `CONFIG GET`.
    text: Global<Option<Str>>,
    /// Puts a value into effect, or says what is wrong with it.
    apply: fn(&[u8]) -> Result<(), String>,
}

impl TextSetting {
    pub const fn new(apply: fn(&[u8]) -> Result<(), String>) -> Self {
        Self { text: Global::new(None), apply }
    }

    /// Frees the text, and what was made of it.
    pub fn clear(&self) {
        _ = (self.apply)(b"");
        self.text.set(None);
    }
}

type Name = *const c_char;
type Problem = *mut *mut RedisModuleString;

fn private<T>(setting: &'static T) -> *mut c_void {
    ptr::from_ref(setting).cast_mut().cast()
}

// SAFETY, for each call below: the context is valid, and a callback's `setting` is the static that was registered with it.
impl Ctx {
    /// The default is the value that the setting has now.
    pub fn register_switch(&self, name: &CStr, setting: &'static AtomicBool) -> LoadResult {
        unsafe extern "C" fn get(_: Name, setting: *mut c_void) -> c_int {
            unsafe { &*setting.cast::<AtomicBool>() }.load(Relaxed).into()
        }
        unsafe extern "C" fn set(_: Name, value: c_int, setting: *mut c_void, _: Problem) -> c_int {
            unsafe { &*setting.cast::<AtomicBool>() }.store(value != 0, Relaxed);
            OK
        }
        let (name, default, data) = (name.as_ptr(), setting.load(Relaxed).into(), private(setting));
        let status =
            unsafe { api!(RedisModule_RegisterBoolConfig(self.0, name, default, 0, Some(get), Some(set), None, data)) };
        check(status, "a setting")
    }

    /// The default is 0, and so is the least value.
    pub fn register_count(&self, name: &CStr, setting: &'static AtomicI64) -> LoadResult {
        unsafe extern "C" fn get(_: Name, setting: *mut c_void) -> i64 {
            unsafe { &*setting.cast::<AtomicI64>() }.load(Relaxed)
        }
        unsafe extern "C" fn set(_: Name, value: i64, setting: *mut c_void, _: Problem) -> c_int {
            unsafe { &*setting.cast::<AtomicI64>() }.store(value, Relaxed);
            OK
        }
        let (name, data) = (name.as_ptr(), private(setting));
        let status = unsafe {
            api!(RedisModule_RegisterNumericConfig(self.0, name, 0, 0, 0, i64::MAX, Some(get), Some(set), None, data))
        };
        check(status, "a setting")
    }

    pub fn register_text(&self, name: &CStr, setting: &'static TextSetting) -> LoadResult {
        unsafe extern "C" fn get(_: Name, setting: *mut c_void) -> *mut RedisModuleString {
            let setting = unsafe { &*setting.cast::<TextSetting>() };
            setting.text.with(|text| text.as_ref().map_or(null_mut(), |text| text.arg().raw()))
        }
        unsafe extern "C" fn set(
            _: Name,
            value: *mut RedisModuleString,
            setting: *mut c_void,
            problem: Problem,
        ) -> c_int {
            let setting = unsafe { &*setting.cast::<TextSetting>() };
            let value = unsafe { Arg::from_raw(value) }.map_or_default(Arg::bytes);
            if let Err(reason) = (setting.apply)(value) {
                unsafe { *problem = Str::new(reason).into_raw() };
                return ERR;
            }
            setting.text.set(Some(Str::new(value)));
            OK
        }
        let (name, default, data) = (name.as_ptr(), c"".as_ptr(), private(setting));
        let status = unsafe {
            api!(RedisModule_RegisterStringConfig(self.0, name, default, 0, Some(get), Some(set), None, data))
        };
        check(status, "a setting")
    }

    /// Applies the values from the configuration file and the command line.
    pub fn load_settings(&self) -> LoadResult {
        check(unsafe { api!(RedisModule_LoadConfigs(self.0)) }, "a setting; the line above names it and the cause")
    }

    /// One of the host's numeric settings, unless `CONFIG` is disabled.
    pub fn host_setting(&self, name: &str) -> Option<usize> {
        let reply = self.call(c"config", Str::args(&["get", name].map(Str::new))).ok()?;
        str::from_utf8(reply.item(1)?.bytes()?).ok()?.parse().ok()
    }
}
