//! The host's `long double`, so that float increments match it digit for digit.

use std::ffi::{c_char, c_int, c_void};

use redis_module::raw::{self, RedisModuleString};

use super::{Ctx, OK, Str};

/// The default is zero.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct LongDouble([u8; 16]);

unsafe extern "C" {
    fn hfe_ld_init(get_api: Option<unsafe extern "C" fn(*const c_char, *mut c_void) -> c_int>);
    fn hfe_ld_parse(text: *const RedisModuleString, out: &mut LongDouble) -> c_int;
    fn hfe_ld_format(value: &LongDouble) -> *mut RedisModuleString;
    fn hfe_ld_reply(ctx: *mut raw::RedisModuleCtx, value: &LongDouble);
    safe fn hfe_ld_add(a: &LongDouble, sign: c_int, b: &LongDouble, out: &mut LongDouble);
    safe fn hfe_ld_limit(sign: c_int, out: &mut LongDouble);
    safe fn hfe_ld_less(a: &LongDouble, b: &LongDouble) -> c_int;
    safe fn hfe_ld_finite(value: &LongDouble) -> c_int;
}

/// Finds the host's functions, which the `redis-module` crate leaves out.
pub(super) fn set_up() {
    // SAFETY: the module has registered, so the pointer is set.
    unsafe { hfe_ld_init(raw::RedisModule_GetApi) }
}

impl LongDouble {
    fn made_by(make: impl FnOnce(&mut Self)) -> Self {
        let mut value = Self::default();
        make(&mut value);
        value
    }

    /// Infinities parse, and NaN does not.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (text, mut value) = (Str::new(text), Self::default());
        // SAFETY: the string is valid.
        let status = unsafe { hfe_ld_parse(text.arg().raw(), &mut value) };
        (status == OK).then_some(value)
    }

    pub fn to_text(self) -> Str {
        // SAFETY: the string is new, and never null.
        unsafe { Str::from_raw(hfe_ld_format(&self)).unwrap_unchecked() }
    }

    /// The least and the greatest finite values.
    pub fn limits() -> [Self; 2] {
        [-1, 1].map(|sign| Self::made_by(|out| hfe_ld_limit(sign, out)))
    }

    /// `None` unless the sum is finite.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self::made_by(|out| hfe_ld_add(&self, 1, &other, out))).filter(|sum| sum.is_finite())
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        Some(Self::made_by(|out| hfe_ld_add(&self, -1, &other, out))).filter(|difference| difference.is_finite())
    }

    pub fn is_less(self, other: Self) -> bool {
        hfe_ld_less(&self, &other) != 0
    }

    pub fn is_finite(self) -> bool {
        hfe_ld_finite(&self) != 0
    }
}

impl Ctx {
    pub fn reply_long_double(&self, value: LongDouble) {
        // SAFETY: the context is valid.
        unsafe {
            hfe_ld_reply(self.0, &value);
        }
    }
}
