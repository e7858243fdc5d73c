//! The host's reference-counted strings.

use std::ffi::c_char;
use std::marker::PhantomData;
use std::ptr::{NonNull, null_mut};
use std::slice;

use redis_module::raw::RedisModuleString;

/// A borrowed string. A slice of them is an `argv`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Arg<'a>(NonNull<RedisModuleString>, PhantomData<&'a Str>);

impl<'a> Arg<'a> {
    /// # Safety
    ///
    /// The string must be null, or live for `'a`.
    pub(super) unsafe fn from_raw(raw: *const RedisModuleString) -> Option<Self> {
        NonNull::new(raw.cast_mut()).map(|raw| Self(raw, PhantomData))
    }

    pub(super) fn raw(self) -> *mut RedisModuleString {
        self.0.as_ptr()
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        let mut len = 0;
        // SAFETY: the string lives for `'a`, and we never change one.
        unsafe { borrow_bytes(api!(RedisModule_StringPtrLen(self.raw(), &mut len)), len) }
    }

    /// Whether the two are one object, and not merely equal.
    pub fn is(self, other: Arg) -> bool {
        self.0 == other.0
    }

    pub fn to_owned(self) -> Str {
        // SAFETY: this adds a reference, or copies a string that is on the host's stack.
        unsafe { Str(NonNull::new_unchecked(api!(RedisModule_HoldString(null_mut(), self.raw())))) }
    }
}

impl AsRef<[u8]> for Arg<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

/// # Safety
///
/// `start` must be null, or point to `len` bytes that stay for `'a`.
pub(super) unsafe fn borrow_bytes<'a>(start: *const c_char, len: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start.cast(), len) } }
}

/// An owned reference to a string.
#[repr(transparent)]
pub struct Str(NonNull<RedisModuleString>);

// SAFETY: strings are only touched under the host's lock.
unsafe impl Sync for Str {}

impl Str {
    #[inline]
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        // SAFETY: the host copies the bytes, and never returns null.
        unsafe {
            Self(NonNull::new_unchecked(api!(RedisModule_CreateString(null_mut(), bytes.as_ptr().cast(), bytes.len()))))
        }
    }

    pub fn number(number: impl itoa::Integer) -> Self {
        Self::new(itoa::Buffer::new().format(number))
    }

    /// # Safety
    ///
    /// The string must be null, or a reference that is ours to drop.
    pub(super) unsafe fn from_raw(raw: *mut RedisModuleString) -> Option<Self> {
        NonNull::new(raw).map(Self)
    }

    pub(super) fn into_raw(self) -> *mut RedisModuleString {
        std::mem::ManuallyDrop::new(self).0.as_ptr()
    }

    #[inline]
    pub fn arg(&self) -> Arg<'_> {
        Arg(self.0, PhantomData)
    }

    pub fn args(strings: &[Self]) -> &[Arg<'_>] {
        // SAFETY: both types are transparent over the same pointer.
        unsafe { slice::from_raw_parts(strings.as_ptr().cast(), strings.len()) }
    }

    pub fn bytes(&self) -> &[u8] {
        self.arg().bytes()
    }
}

impl Drop for Str {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { api!(RedisModule_FreeString(null_mut(), self.0.as_ptr())) }
    }
}
