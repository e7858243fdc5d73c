//! The `timedhash` type: how the host holds a [`enum@Hash`], and the callbacks that it makes with one.

use std::ffi::{CStr, c_int, c_ulong, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull, null_mut};

use redis_module::raw;

use super::string::borrow_bytes;
use super::{Arg, Ctx, Global, LoadResult};
use crate::store::{Hash, Mover, Page, Table};

static TYPE: Global<*mut raw::RedisModuleType> = Global::new(null_mut());

pub(super) fn type_handle() -> *mut raw::RedisModuleType {
    TYPE.get()
}

#[inline]
pub(super) fn is_ours(key: *mut raw::RedisModuleKey) -> bool {
    // SAFETY: callers pass an open key, or null, which the host allows.
    unsafe { api!(RedisModule_ModuleTypeGetType(key)) == type_handle() }
}

/// The one word that the host keeps for a hash: the address of its page, or of its table plus one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ValueId(pub usize);

impl ValueId {
    #[inline]
    pub fn of(hash: &Hash) -> Self {
        Self(match hash {
            Hash::Small(page) => page.as_raw().as_ptr().expose_provenance(),
            Hash::Large(table) => ptr::from_ref::<Table>(table).expose_provenance() + 1,
        })
    }

    pub(super) fn raw(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0)
    }
}

pub(super) fn give(hash: Hash) -> *mut c_void {
    ValueId::of(&ManuallyDrop::new(hash)).raw()
}

/// # Safety
///
/// `value` must come from [`give`] or [`ValueId::raw`], and be the hash's current word.
#[inline]
pub(super) unsafe fn borrow(value: *const c_void) -> ManuallyDrop<Hash> {
    let value = value.cast_mut();
    // SAFETY: the reverse of `ValueId::of`.
    ManuallyDrop::new(unsafe {
        match value.addr() & 1 {
            0 => Hash::Small(Page::from_raw(NonNull::new_unchecked(value.cast()))),
            _ => Hash::Large(Box::from_raw(value.byte_sub(1).cast())),
        }
    })
}

#[derive(Clone, Copy)]
pub struct KeyRef<'a> {
    pub db: usize,
    pub name: Arg<'a>,
}

impl KeyRef<'_> {
    /// # Safety
    ///
    /// The name must be null, or outlive the result.
    unsafe fn new(db: c_int, name: *const raw::RedisModuleString) -> Option<Self> {
        // SAFETY: the caller's promise.
        Some(Self { db: db.try_into().ok()?, name: unsafe { Arg::from_raw(name) }? })
    }
}

/// The type's callbacks.
pub trait ValueType {
    const NAME: &CStr;
    const ENCODING: c_int;

    fn save(io: &Io, hash: &Hash);
    fn load(io: &Io, encoding: c_int) -> Option<Hash>;
    fn rewrite(io: &Io, key: Arg, hash: &Hash);
    fn digest(digest: &Digest, hash: &Hash);
    fn memory_usage(key: KeyRef, hash: &Hash) -> usize;
    fn free_effort(hash: &Hash) -> usize;
    fn copy(to: KeyRef, hash: &Hash) -> Hash;
    /// The key is losing the value, which may live on under another.
    fn unlink(key: KeyRef, hash: &Hash);
    /// May run on any thread.
    fn free(hash: Hash);
    /// Says whether there is more to do.
    fn defrag(defrag: &mut Defrag, hash: &mut Hash) -> bool;
}

impl Ctx {
    pub fn register_type<T: ValueType>(&self) -> LoadResult {
        let mut methods = raw::RedisModuleTypeMethods {
            // Later versions add only `aux_save2`. With any `aux_save`, every RDB file would need the module.
            version: 4,
            rdb_save: Some(save::<T>),
            rdb_load: Some(load::<T>),
            aof_rewrite: Some(rewrite::<T>),
            digest: Some(digest::<T>),
            mem_usage2: Some(memory_usage::<T>),
            free_effort2: Some(free_effort::<T>),
            copy2: Some(copy::<T>),
            unlink2: Some(unlink::<T>),
            free: Some(free::<T>),
            defrag: Some(defrag::<T>),
            // SAFETY: the other fields are optional functions and a number.
            ..unsafe { std::mem::zeroed() }
        };
        // SAFETY: the host copies the table.
        TYPE.set(unsafe { api!(RedisModule_CreateDataType(self.0, T::NAME.as_ptr(), T::ENCODING, &mut methods)) });
        super::check(type_handle().is_null().into(), "the data type")
    }
}

// SAFETY, for each callback below: the host passes handles that are valid through the call, and a value that we gave it.

type Options = *mut raw::RedisModuleKeyOptCtx;

unsafe fn source<'a>(key: Options) -> Option<KeyRef<'a>> {
    unsafe { KeyRef::new(api!(RedisModule_GetDbIdFromOptCtx(key)), api!(RedisModule_GetKeyNameFromOptCtx(key))) }
}

unsafe extern "C" fn save<T: ValueType>(io: *mut raw::RedisModuleIO, value: *mut c_void) {
    unsafe { T::save(&Io(io), &borrow(value)) }
}

unsafe extern "C" fn load<T: ValueType>(io: *mut raw::RedisModuleIO, encoding: c_int) -> *mut c_void {
    T::load(&Io(io), encoding).map_or(null_mut(), give)
}

unsafe extern "C" fn rewrite<T: ValueType>(
    io: *mut raw::RedisModuleIO,
    key: *mut raw::RedisModuleString,
    value: *mut c_void,
) {
    // The name is on the host's stack, and so cannot be an argument of a command.
    unsafe { Arg::from_raw(key).map(|key| T::rewrite(&Io(io), key.to_owned().arg(), &borrow(value))) };
}

unsafe extern "C" fn digest<T: ValueType>(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    unsafe { T::digest(&Digest(digest), &borrow(value)) }
}

unsafe extern "C" fn memory_usage<T: ValueType>(key: Options, value: *const c_void, _samples: usize) -> usize {
    unsafe { source(key).map_or(0, |key| T::memory_usage(key, &borrow(value))) }
}

unsafe extern "C" fn free_effort<T: ValueType>(_: Options, value: *const c_void) -> usize {
    unsafe { T::free_effort(&borrow(value)) }
}

unsafe extern "C" fn copy<T: ValueType>(key: Options, value: *const c_void) -> *mut c_void {
    unsafe {
        let to = KeyRef::new(api!(RedisModule_GetToDbIdFromOptCtx(key)), api!(RedisModule_GetToKeyNameFromOptCtx(key)));
        to.map_or(null_mut(), |to| give(T::copy(to, &borrow(value))))
    }
}

unsafe extern "C" fn unlink<T: ValueType>(key: Options, value: *const c_void) {
    unsafe { source(key).map(|key| T::unlink(key, &borrow(value))) };
}

unsafe extern "C" fn free<T: ValueType>(value: *mut c_void) {
    T::free(ManuallyDrop::into_inner(unsafe { borrow(value) }));
}

unsafe extern "C" fn defrag<T: ValueType>(
    ctx: *mut raw::RedisModuleDefragCtx,
    _: *mut raw::RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    unsafe {
        let mut hash = borrow(*value);
        let more = T::defrag(&mut Defrag(ctx), &mut hash);
        *value = ValueId::of(&hash).raw();
        more.into()
    }
}

/// An RDB payload or an AOF that is being read or written.
pub struct Io(*mut raw::RedisModuleIO);

// SAFETY, for each call below: the handle is valid through the callback.
impl Io {
    pub fn key(&self) -> Option<KeyRef<'_>> {
        unsafe { KeyRef::new(api!(RedisModule_GetDbIdFromIO(self.0)), api!(RedisModule_GetKeyNameFromIO(self.0))) }
    }

    pub fn write_block(&self, block: &[u8]) {
        unsafe { api!(RedisModule_SaveStringBuffer(self.0, block.as_ptr().cast(), block.len())) }
    }

    /// `None` on a short read.
    pub fn read_block<T>(&self, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let mut len = 0;
        unsafe {
            let block = NonNull::new(api!(RedisModule_LoadStringBuffer(self.0, &mut len)))?;
            let result = read(borrow_bytes(block.as_ptr(), len));
            api!(RedisModule_Free(block.as_ptr().cast()));
            Some(result)
        }
    }

    pub fn write_command(&self, command: &CStr, args: &[Arg]) {
        unsafe { api!(RedisModule_EmitAOF(self.0, command.as_ptr(), c"v".as_ptr(), args.as_ptr(), args.len())) }
    }
}

pub struct Digest(*mut raw::RedisModuleDigest);

impl Digest {
    /// Mixes in one element of an unordered collection.
    pub fn add(&self, parts: &[&[u8]]) {
        // SAFETY: the handle is valid through the callback.
        unsafe {
            for part in parts {
                api!(RedisModule_DigestAddStringBuffer(self.0, part.as_ptr().cast(), part.len()));
            }
            api!(RedisModule_DigestEndSequence(self.0));
        }
    }
}

pub struct Defrag(*mut raw::RedisModuleDefragCtx);

// SAFETY, for each call below: the handle is valid through the callback.
impl Defrag {
    pub fn cursor(&self) -> usize {
        let mut cursor = 0;
        unsafe { api!(RedisModule_DefragCursorGet(self.0, &mut cursor)) };
        cursor as usize
    }

    /// If time is up, keeps `cursor` for the next call.
    pub fn stop_at(&self, cursor: usize) -> bool {
        unsafe {
            api!(RedisModule_DefragShouldStop(self.0)) != 0
                && api!(RedisModule_DefragCursorSet(self.0, cursor as c_ulong)) == super::OK
        }
    }
}

// SAFETY: the global allocator is the host's, whose defragmenter keeps a block's size and contents.
unsafe impl Mover for Defrag {
    fn relocate(&mut self, block: NonNull<u8>) -> NonNull<u8> {
        // SAFETY: pages and spills need no more alignment than the host gives, so each is a whole block of its own.
        NonNull::new(unsafe { api!(RedisModule_DefragAlloc(self.0, block.as_ptr().cast())) }.cast()).unwrap_or(block)
    }
}
