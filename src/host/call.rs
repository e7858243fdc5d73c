//! Running the host's own commands.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::io;
use std::marker::PhantomData;
use std::ptr::NonNull;

use redis_module::raw;

use super::string::borrow_bytes;
use super::{Arg, Ctx, Global, Str, filter};

/// What `rename-command` made of a command's name, as far as clients have shown us.
static ALIASES: Global<BTreeMap<Vec<u8>, CString>> = Global::new(BTreeMap::new());

/// `name` must be in lower case.
pub fn learn_alias(name: &[u8], alias: CString) {
    ALIASES.with(|aliases| aliases.insert(name.to_vec(), alias));
}

pub(super) fn alias_of(name: &CStr) -> Option<CString> {
    ALIASES.with(
        |aliases| if aliases.is_empty() { None } else { aliases.get(&name.to_bytes().to_ascii_lowercase()).cloned() },
    )
}

/// Why the host did not run a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// The calling client has no user, and so may do anything.
    NoUser,
    /// The key's slot is not, or no longer, served here.
    Cluster,
    /// Above all, the command is renamed or disabled.
    Other,
}

/// Whose rights a call runs with.
#[derive(Clone, Copy)]
pub enum Rights {
    Module,
    /// The module's, with the reply in the caller's protocol.
    Forwarded,
    /// The module's, and nothing is replicated.
    Unreplicated,
    /// The caller's, with the reply in its protocol.
    Caller,
    /// The module's, and nothing runs. Not on Redis 7.0.
    DryRun,
}

impl Ctx {
    /// Runs a command past our own filter. It replicates itself, and may free any key that is open.
    pub fn call(&self, command: &CStr, args: &[Arg]) -> Result<CallReply<'static>, Refusal> {
        self.call_as(Rights::Module, command, args)
    }

    pub fn call_as(&self, rights: Rights, command: &CStr, args: &[Arg]) -> Result<CallReply<'static>, Refusal> {
        let format = match rights {
            Rights::Module => c"!v",
            Rights::Forwarded => c"!0v",
            Rights::Unreplicated => c"v",
            Rights::Caller => c"!C0v",
            Rights::DryRun => c"Dv",
        };
        match self.call_raw(format, command, args) {
            (_, libc::EPERM | libc::EROFS | libc::ENETDOWN) => Err(Refusal::Cluster),
            (Some(reply), _) => Ok(reply),
            (None, libc::ENOTSUP) => Err(Refusal::NoUser),
            (None, _) => Err(Refusal::Other),
        }
    }

    /// The reply, and `errno` unless the command ran.
    pub(super) fn call_raw(&self, format: &CStr, command: &CStr, args: &[Arg]) -> (Option<CallReply<'static>>, i32) {
        let alias = alias_of(command);
        let command = alias.as_deref().unwrap_or(command);
        let reply = filter::bypass(|| {
            // SAFETY: `errno` is this thread's, and each format takes at most one array of strings with its length.
            unsafe {
                *libc::__errno_location() = 0;
                api!(RedisModule_Call(self.0, command.as_ptr(), format.as_ptr(), args.as_ptr(), args.len()))
            }
        });
        let ran = !reply.is_null() && !format.to_bytes().contains(&b'D');
        let errno = if ran { 0 } else { io::Error::last_os_error().raw_os_error().unwrap_or_default() };
        (NonNull::new(reply).map(|raw| CallReply { raw, owned: true, parent: PhantomData }), errno)
    }

    /// Whether a client could call a command by this name.
    pub fn has_command(&self, name: &[u8]) -> bool {
        let (name, mut keys) = (Str::new(name), 0);
        // SAFETY: the host checks the arity before it reads the array, and the result is ours to free.
        unsafe {
            let found = api!(RedisModule_GetCommandKeys(self.0, &mut name.arg().raw(), 1, &mut keys));
            let unknown = found.is_null() && io::Error::last_os_error().raw_os_error() == Some(libc::ENOENT);
            api!(RedisModule_Free(found.cast()));
            !unknown
        }
    }

    /// Whether the host has such a command, even if it is renamed or disabled. ACL rules go by its first name.
    pub fn knows_command(&self, name: &CStr) -> bool {
        let rule = CString::new([b"+", name.to_bytes()].concat()).unwrap_or_default();
        // SAFETY: the user is ours, and no client has it.
        unsafe {
            let user = api!(RedisModule_CreateModuleUser(c"hfe-probe".as_ptr()));
            let known = api!(RedisModule_SetModuleUserACL(user, rule.as_ptr())) == super::OK;
            api!(RedisModule_FreeModuleUser(user));
            known
        }
    }

    /// Passes on a reply that [`Rights::Forwarded`] gave, or one with no types of RESP3.
    pub fn reply_with(&self, reply: &CallReply) {
        // SAFETY: both handles are valid.
        unsafe { api!(RedisModule_ReplyWithCallReply(self.0, reply.raw.as_ptr())) };
    }
}

/// A command's reply, or a part of one. It must not outlive the callback that made the call.
pub struct CallReply<'a> {
    raw: NonNull<raw::RedisModuleCallReply>,
    owned: bool,
    parent: PhantomData<&'a ()>,
}

// SAFETY, for each call below: the reply is valid, and the host checks its type.
impl CallReply<'_> {
    fn is(&self, kind: isize) -> bool {
        unsafe { api!(RedisModule_CallReplyType(self.raw.as_ptr())) as isize == kind }
    }

    fn text(&self) -> &[u8] {
        let mut len = 0;
        unsafe { borrow_bytes(api!(RedisModule_CallReplyStringPtr(self.raw.as_ptr(), &mut len)), len) }
    }

    pub fn error(&self) -> Option<&[u8]> {
        self.is(raw::REDISMODULE_REPLY_ERROR).then(|| self.text())
    }

    /// The reply, or the text of the error that it is.
    pub fn checked(self) -> Result<Self, Vec<u8>> {
        self.error().map(<[u8]>::to_vec).map_or(Ok(self), Err)
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        self.is(raw::REDISMODULE_REPLY_STRING).then(|| self.text())
    }

    pub fn integer(&self) -> Option<i64> {
        self.is(raw::REDISMODULE_REPLY_INTEGER)
            .then(|| unsafe { api!(RedisModule_CallReplyInteger(self.raw.as_ptr())) })
    }

    pub fn item(&self, index: usize) -> Option<CallReply<'_>> {
        let raw = NonNull::new(unsafe { api!(RedisModule_CallReplyArrayElement(self.raw.as_ptr(), index)) })?;
        Some(CallReply { raw, owned: false, parent: PhantomData })
    }

    /// The elements of an array, and nothing for any other reply.
    pub fn items(&self) -> impl Iterator<Item = CallReply<'_>> {
        (0..).map_while(|index| self.item(index))
    }

    /// The value under a name, in an array of names and values.
    pub fn value_of(&self, name: &[u8]) -> Option<CallReply<'_>> {
        self.item(2 * self.items().step_by(2).position(|item| item.bytes() == Some(name))? + 1)
    }

    /// The strings of an array.
    pub fn strings(&self) -> Vec<Str> {
        self.items().filter_map(|item| item.bytes().map(Str::new)).collect()
    }
}

impl Drop for CallReply<'_> {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the reply is ours, and its parts, which borrow it, are gone.
            unsafe { api!(RedisModule_FreeCallReply(self.raw.as_ptr())) }
        }
    }
}
