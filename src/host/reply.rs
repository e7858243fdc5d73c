//! Replies to the calling client.

use std::ffi::{CStr, CString, c_long};

use super::Ctx;

// SAFETY, for each call below: the context is valid, and the host copies what it is given.
impl Ctx {
    #[inline]
    pub fn reply_integer(&self, number: i64) {
        unsafe { api!(RedisModule_ReplyWithLongLong(self.0, number)) };
    }

    #[inline]
    pub fn reply_count(&self, count: usize) {
        self.reply_integer(count as i64);
    }

    #[inline]
    pub fn reply_bytes(&self, bytes: &[u8]) {
        unsafe { api!(RedisModule_ReplyWithStringBuffer(self.0, bytes.as_ptr().cast(), bytes.len())) };
    }

    #[inline]
    pub fn reply_null(&self) {
        unsafe { api!(RedisModule_ReplyWithNull(self.0)) };
    }

    #[inline]
    pub fn reply_optional(&self, bytes: Option<&[u8]>) {
        match bytes {
            Some(bytes) => self.reply_bytes(bytes),
            None => self.reply_null(),
        }
    }

    pub fn reply_status(&self, status: &CStr) {
        unsafe { api!(RedisModule_ReplyWithSimpleString(self.0, status.as_ptr())) };
    }

    /// The host turns line breaks in `text` into spaces.
    pub fn reply_error(&self, text: Vec<u8>) {
        let text = CString::new(text).unwrap_or_default();
        unsafe { api!(RedisModule_ReplyWithError(self.0, text.as_ptr())) };
    }

    #[inline]
    pub fn reply_array(&self, len: usize) {
        unsafe { api!(RedisModule_ReplyWithArray(self.0, len as c_long)) };
    }

    pub fn reply_map(&self, pairs: usize) {
        unsafe { api!(RedisModule_ReplyWithMap(self.0, pairs as c_long)) };
    }
}
