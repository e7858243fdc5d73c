//! An open key.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{self, null_mut};

use bitflags::bitflags;
use redis_module::raw;

use super::value::{self, ValueId};
use super::{Arg, Ctx, Str};
use crate::store::Hash;

bitflags! {
    #[derive(Clone, Copy)]
    pub struct Mode: u32 {
        const READ = raw::REDISMODULE_READ;
        /// The host counts no hit or miss for such a lookup.
        const WRITE = raw::REDISMODULE_READ | raw::REDISMODULE_WRITE;
        const NO_TOUCH = raw::REDISMODULE_OPEN_KEY_NOTOUCH;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Missing,
    /// The host's own hash.
    Plain,
    Timed,
    Set,
    Stream,
    Other,
}

/// While a key is open, nothing else may look it up: a lookup can expire it and free the value.
pub struct Key {
    /// Null for a missing key that was opened to read, and once closed.
    raw: *mut raw::RedisModuleKey,
    kind: Kind,
    /// The host owns it.
    hash: Option<ManuallyDrop<Hash>>,
}

impl Ctx {
    #[inline]
    pub fn open(&self, name: Arg, mode: Mode) -> Key {
        // SAFETY: both handles are valid.
        let raw = unsafe { api!(RedisModule_OpenKey(self.0, name.raw(), mode.bits() as c_int)) };
        let mut key = Key { raw, kind: Kind::Missing, hash: None };
        key.classify();
        key
    }
}

// SAFETY, for each call below: the handle is valid or null, and is null only where the host allows that or the key is
// known to be open.
impl Key {
    #[inline]
    fn classify(&mut self) {
        self.kind = match unsafe { api!(RedisModule_KeyType(self.raw)) } as isize {
            raw::REDISMODULE_KEYTYPE_EMPTY => Kind::Missing,
            raw::REDISMODULE_KEYTYPE_HASH => Kind::Plain,
            raw::REDISMODULE_KEYTYPE_SET => Kind::Set,
            raw::REDISMODULE_KEYTYPE_STREAM => Kind::Stream,
            raw::REDISMODULE_KEYTYPE_MODULE if value::is_ours(self.raw) => Kind::Timed,
            _ => Kind::Other,
        };
        self.hash = (self.kind == Kind::Timed)
            .then(|| unsafe { value::borrow(api!(RedisModule_ModuleTypeGetValue(self.raw))) });
        self.hash().inspect(|hash| hash.prefetch());
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    #[inline]
    pub fn hash(&self) -> Option<&Hash> {
        self.hash.as_deref()
    }

    /// The db of a `timedhash`, with the hash. In a transaction Valkey's context names another db than an event's.
    pub fn located_hash(&self) -> Option<(usize, &Hash)> {
        self.hash().map(|hash| (unsafe { api!(RedisModule_GetDbIdFromModuleKey(self.raw)) } as usize, hash))
    }

    /// Changes a `timedhash` that was opened to write.
    #[inline]
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Hash) -> T) -> Option<T> {
        let hash = self.hash.as_deref_mut()?;
        let before = ValueId::of(hash);
        let result = change(hash);
        let after = ValueId::of(hash);
        if after != before {
            unsafe {
                api!(RedisModule_ModuleTypeReplaceValue(self.raw, value::type_handle(), after.raw(), null_mut()))
            };
        }
        Some(result)
    }

    /// Lets go of the handle, and remembers the kind.
    pub fn close(&mut self) {
        self.hash = None;
        if !self.raw.is_null() {
            unsafe { api!(RedisModule_CloseKey(self.raw)) };
            self.raw = null_mut();
        }
    }

    /// Deletes a key that was opened to write. The host frees a large value in the background.
    pub fn unlink(&mut self) {
        if !self.raw.is_null() {
            unsafe { api!(RedisModule_UnlinkKey(self.raw)) };
            self.classify();
        }
    }

    /// The key's own deadline, in Unix milliseconds.
    pub fn expiry(&self) -> Option<i64> {
        (!self.raw.is_null()).then(|| unsafe { api!(RedisModule_GetAbsExpire(self.raw)) }).filter(|&at| at >= 0)
    }

    pub fn set_expiry(&mut self, expiry: Option<i64>) {
        if !self.raw.is_null() {
            unsafe { api!(RedisModule_SetAbsExpire(self.raw, expiry.unwrap_or(-1))) };
        }
    }

    /// Lets `fill` give the key a new value, and keeps the TTL, idle time and frequency, which the host would drop.
    pub fn refill(&mut self, fill: impl FnOnce(&mut Self)) {
        if self.kind == Kind::Missing || self.raw.is_null() {
            return fill(self);
        }
        let (expiry, mut idle, mut frequency) = (self.expiry(), -1, -1);
        unsafe {
            api!(RedisModule_GetLRU(self.raw, &mut idle));
            api!(RedisModule_GetLFU(self.raw, &mut frequency));
        }
        self.unlink();
        fill(self);
        self.set_expiry(expiry);
        unsafe {
            api!(RedisModule_SetLRU(self.raw, idle));
            api!(RedisModule_SetLFU(self.raw, frequency));
        }
    }

    /// Makes a missing key that was opened to write a `timedhash`.
    pub fn store(&mut self, hash: Hash) {
        if !self.raw.is_null() {
            unsafe { api!(RedisModule_ModuleTypeSetValue(self.raw, value::type_handle(), value::give(hash))) };
            self.classify();
        }
    }

    /// Appends to a list, or makes a missing key one.
    pub fn push_to_list(&mut self, element: Arg) {
        if !self.raw.is_null() {
            unsafe { api!(RedisModule_ListPush(self.raw, raw::REDISMODULE_LIST_TAIL as c_int, element.raw())) };
            self.kind = Kind::Other;
        }
    }
}

/// The host's own hash.
impl Key {
    fn is_open_plain(&self) -> bool {
        self.kind == Kind::Plain && !self.raw.is_null()
    }

    pub fn plain_len(&self) -> usize {
        unsafe { api!(RedisModule_ValueLength(self.raw)) }
    }

    #[inline]
    pub fn plain_get(&self, field: Arg) -> Option<Str> {
        let mut value = null_mut::<raw::RedisModuleString>();
        if self.is_open_plain() {
            unsafe { api!(RedisModule_HashGet(self.raw, 0, field.raw(), &raw mut value, ptr::null::<c_void>())) };
        }
        unsafe { Str::from_raw(value) }
    }

    /// Stores a field in a key that is plain or missing, and says whether the field is new.
    pub fn plain_set(&mut self, field: Arg, value: Arg) -> bool {
        let updated =
            unsafe { api!(RedisModule_HashSet(self.raw, 0, field.raw(), value.raw(), ptr::null::<c_void>())) };
        self.kind = Kind::Plain;
        updated == 0
    }

    /// The key goes with its last field.
    pub fn plain_remove(&mut self, field: Arg) {
        // The header's `REDISMODULE_HASH_DELETE`.
        let delete = ptr::without_provenance::<c_void>(1);
        if self.is_open_plain() {
            unsafe { api!(RedisModule_HashSet(self.raw, 0, field.raw(), delete, ptr::null::<c_void>())) };
            self.classify();
        }
    }

    pub fn plain_each(&self, mut visit: impl FnMut(&[u8], &[u8])) {
        type Visitor<'a> = &'a mut dyn FnMut(&[u8], &[u8]);
        type Text = *mut raw::RedisModuleString;
        unsafe extern "C" fn each(_: *mut raw::RedisModuleKey, field: Text, value: Text, visit: *mut c_void) {
            // SAFETY: the strings live through this call, and `visit` is the reference made below.
            unsafe {
                if let (Some(field), Some(value)) = (Arg::from_raw(field), Arg::from_raw(value)) {
                    (*visit.cast::<Visitor>())(field.bytes(), value.bytes());
                }
            }
        }
        let (mut visit, cursor): (Visitor, _) = (&mut visit, KeyCursor::new());
        while self.is_open_plain()
            && unsafe { api!(RedisModule_ScanKey(self.raw, cursor.0, Some(each), (&raw mut visit).cast())) } != 0
        {
        }
    }
}

impl Drop for Key {
    #[inline]
    fn drop(&mut self) {
        self.close();
    }
}

/// A place in a scan.
pub struct KeyCursor(*mut raw::RedisModuleScanCursor);

impl KeyCursor {
    pub fn new() -> Self {
        // SAFETY: takes nothing.
        Self(unsafe { api!(RedisModule_ScanCursorCreate()) })
    }

    /// Shows `visit` the next few `timedhash` keys of the selected db, and says whether there may be more.
    pub fn next_timed(&mut self, ctx: &Ctx, mut visit: impl FnMut(&[u8], &Hash)) -> bool {
        type Visitor<'a> = &'a mut dyn FnMut(&[u8], &Hash);
        unsafe extern "C" fn each(
            _: *mut raw::RedisModuleCtx,
            name: *mut raw::RedisModuleString,
            key: *mut raw::RedisModuleKey,
            visit: *mut c_void,
        ) {
            // SAFETY: the name and the key live through this call, and `visit` is the reference made below.
            unsafe {
                if let Some(name) = Arg::from_raw(name).filter(|_| value::is_ours(key)) {
                    (*visit.cast::<Visitor>())(name.bytes(), &value::borrow(api!(RedisModule_ModuleTypeGetValue(key))));
                }
            }
        }
        let mut visit: Visitor = &mut visit;
        // SAFETY: all handles are valid.
        unsafe { api!(RedisModule_Scan(ctx.0, self.0, Some(each), (&raw mut visit).cast())) != 0 }
    }
}

impl Drop for KeyCursor {
    fn drop(&mut self) {
        // SAFETY: the cursor is ours.
        unsafe { api!(RedisModule_ScanCursorDestroy(self.0)) }
    }
}
