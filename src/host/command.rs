//! Registering commands, with what `COMMAND` says of them.

use std::ffi::{CStr, CString, c_int};
use std::{mem, ptr, slice};

use bitflags::bitflags;
use redis_module::raw;

use super::{Arg, Ctx, LoadResult, check};

bitflags! {
    #[derive(Clone, Copy)]
    pub struct KeyFlags: u32 {
        const RO = raw::REDISMODULE_CMD_KEY_RO;
        const RW = raw::REDISMODULE_CMD_KEY_RW;
        const OW = raw::REDISMODULE_CMD_KEY_OW;
        const ACCESS = raw::REDISMODULE_CMD_KEY_ACCESS;
        const UPDATE = raw::REDISMODULE_CMD_KEY_UPDATE;
        const INSERT = raw::REDISMODULE_CMD_KEY_INSERT;
        const DELETE = raw::REDISMODULE_CMD_KEY_DELETE;
    }
}

/// The position of each key among a command's arguments, with what the command does to it.
pub type Keys = &'static [(usize, KeyFlags)];

#[derive(Clone, Copy)]
pub enum ArgKind {
    Key,
    Text,
    Integer,
    Double,
    Pattern,
    UnixTime,
    Token,
    OneOf(&'static [ArgDoc]),
    Block(&'static [ArgDoc]),
}

/// One argument in `COMMAND DOCS`.
#[derive(Clone, Copy)]
pub struct ArgDoc {
    pub name: &'static CStr,
    pub kind: ArgKind,
    pub token: Option<&'static CStr>,
    pub optional: bool,
    pub multiple: bool,
}

/// What the host is told of a command.
#[derive(Clone, Copy)]
pub struct CommandDoc {
    pub name: &'static CStr,
    /// Counts the name. A negative arity is the least number of words.
    pub arity: i32,
    pub flags: &'static CStr,
    pub categories: &'static CStr,
    pub tips: &'static CStr,
    pub keys: Keys,
    pub summary: &'static CStr,
    pub complexity: &'static CStr,
    pub args: &'static [ArgDoc],
}

impl CommandDoc {
    /// Whether so many words, the name among them, fit the arity.
    #[inline]
    pub fn takes(&self, words: usize) -> bool {
        let arity = self.arity.unsigned_abs() as usize;
        words == arity || self.arity < 0 && words > arity
    }
}

/// Runs the command that was registered with a number.
pub trait Dispatch {
    fn run(id: usize, ctx: &Ctx, argv: &[Arg]);
}

/// The host gives a command's function no data of its own, so each number has its own function.
fn entry_for<D: Dispatch>(id: usize) -> raw::RedisModuleCmdFunc {
    unsafe extern "C" fn entry<D: Dispatch, const ID: usize>(
        ctx: *mut raw::RedisModuleCtx,
        argv: *mut *mut raw::RedisModuleString,
        argc: c_int,
    ) -> c_int {
        // SAFETY: `argv` is `argc` strings, which live through the command.
        D::run(ID, &Ctx(ctx), unsafe { slice::from_raw_parts(argv.cast(), argc as usize) });
        super::OK
    }
    macro_rules! entries {
        ($($tens:literal)*) => { [$(entries!($tens: 0 1 2 3 4 5 6 7 8 9)),*] };
        ($tens:literal: $($ones:literal)*) => { [$(Some(entry::<D, { $tens * 10 + $ones }> as _)),*] };
    }
    let entries: [[raw::RedisModuleCmdFunc; 10]; 10] = entries!(0 1 2 3 4 5 6 7 8 9);
    *entries.as_flattened().get(id)?
}

// SAFETY, for each call below: the handles are valid while the module loads, and the host copies the strings.
impl Ctx {
    /// Creates a command, which without a number is a container for others.
    pub fn create_command<D: Dispatch>(&self, doc: &CommandDoc, id: Option<usize>) -> LoadResult {
        let (name, entry) = (doc.name.as_ptr(), id.and_then(entry_for::<D>));
        let status = unsafe { api!(RedisModule_CreateCommand(self.0, name, entry, doc.flags.as_ptr(), 0, 0, 0)) };
        check(status, &format!("the command {:?}; another module may have it", doc.name))?;
        self.describe(doc.name, doc, 0)
    }

    pub fn create_subcommand<D: Dispatch>(&self, parent: &CStr, doc: &CommandDoc, id: usize) -> LoadResult {
        let status = unsafe {
            let parent = api!(RedisModule_GetCommand(self.0, parent.as_ptr()));
            api!(RedisModule_CreateSubcommand(
                parent,
                doc.name.as_ptr(),
                entry_for::<D>(id),
                doc.flags.as_ptr(),
                0,
                0,
                0
            ))
        };
        check(status, &format!("the subcommand {:?}", doc.name))?;
        let full_name = CString::new([parent.to_bytes(), b"|", doc.name.to_bytes()].concat()).unwrap_or_default();
        self.describe(&full_name, doc, 1)
    }

    /// `shift` is the number of words before the command's own name.
    fn describe(&self, name: &CStr, doc: &CommandDoc, shift: i32) -> LoadResult {
        let version = raw::RedisModuleCommandInfoVersion {
            version: 1,
            sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
            sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
            sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
        };
        let mut key_specs = terminated(doc.keys.iter().map(|&(at, flags)| key_spec(at as i32 + shift, flags)));
        let mut lists = Vec::new();
        let text = |text: &CStr| if text.is_empty() { ptr::null() } else { text.as_ptr() };
        let info = raw::RedisModuleCommandInfo {
            version: &version,
            summary: text(doc.summary),
            complexity: text(doc.complexity),
            since: c"0.1.0".as_ptr(),
            history: ptr::null_mut(),
            tips: text(doc.tips),
            arity: doc.arity + doc.arity.signum() * shift,
            key_specs: if doc.keys.is_empty() { ptr::null_mut() } else { key_specs.as_mut_ptr() },
            args: arg_list(doc.args, &mut lists),
        };
        let what = format!("the description of {name:?}");
        unsafe {
            let command = api!(RedisModule_GetCommand(self.0, name.as_ptr()));
            if let Some(categorise) = raw::RedisModule_SetCommandACLCategories.filter(|_| !doc.categories.is_empty()) {
                check(categorise(command, doc.categories.as_ptr()), &what)?;
            }
            check(api!(RedisModule_SetCommandInfo(command, &info)), &what)
        }
    }

    /// Whether the host runs a command with the flag `getkeys-api` only to learn its keys.
    pub fn wants_keys(&self) -> bool {
        unsafe { api!(RedisModule_IsKeysPositionRequest(self.0)) != 0 }
    }

    pub fn report_key(&self, position: usize, flags: KeyFlags) {
        unsafe { api!(RedisModule_KeyAtPosWithFlags(self.0, position as c_int, flags.bits() as c_int)) }
    }
}

/// The items, and the zeroed one that ends such a list.
fn terminated<T>(items: impl Iterator<Item = T>) -> Vec<T> {
    // SAFETY: this is used for C structures, for which all zeros is valid.
    items.chain([unsafe { mem::zeroed() }]).collect()
}

fn key_spec(position: i32, flags: KeyFlags) -> raw::RedisModuleCommandKeySpec {
    // SAFETY: all zeros is valid, and as a range means one key.
    let mut spec: raw::RedisModuleCommandKeySpec = unsafe { mem::zeroed() };
    spec.flags = flags.bits().into();
    spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    spec.bs.index.pos = position;
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_OMITTED;
    spec
}

/// `lists` keeps the arrays alive.
fn arg_list(args: &[ArgDoc], lists: &mut Vec<Vec<raw::RedisModuleCommandArg>>) -> *mut raw::RedisModuleCommandArg {
    use raw::*;
    if args.is_empty() {
        return ptr::null_mut();
    }
    let mut list = terminated(args.iter().map(|arg| {
        let (type_, parts) = match arg.kind {
            ArgKind::Key => (RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY, &[][..]),
            ArgKind::Text => (RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING, &[][..]),
            ArgKind::Integer => (RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER, &[][..]),
            ArgKind::Double => (RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_DOUBLE, &[][..]),
            ArgKind::Pattern => (RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PATTERN, &[][..]),
            ArgKind::UnixTime => (RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_UNIX_TIME, &[][..]),
            ArgKind::Token => (RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN, &[][..]),
            ArgKind::OneOf(parts) => (RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF, parts),
            ArgKind::Block(parts) => (RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK, parts),
        };
        let flags = u32::from(arg.optional) * REDISMODULE_CMD_ARG_OPTIONAL
            + u32::from(arg.multiple) * REDISMODULE_CMD_ARG_MULTIPLE;
        RedisModuleCommandArg {
            name: arg.name.as_ptr(),
            type_,
            key_spec_index: if matches!(arg.kind, ArgKind::Key) { 0 } else { -1 },
            token: arg.token.map_or(ptr::null(), CStr::as_ptr),
            flags: flags as c_int,
            subargs: arg_list(parts, lists),
            // SAFETY: the other fields are optional strings.
            ..unsafe { mem::zeroed() }
        }
    }));
    let start = list.as_mut_ptr();
    lists.push(list);
    start
}
