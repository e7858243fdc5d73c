//! Our keys in the server: opening one, finishing a write, and knowing where they all are.

pub mod effect;
mod event;
mod expire;
mod export;
pub mod lazy;
pub mod lifecycle;
mod plain;
mod read;
pub mod registry;
mod stats;
mod streams;
mod whole;
mod write;

pub use effect::NewTtl;
pub use event::Event;
pub use stats::STATS;
pub use write::{Update, Writer};

use crate::host::{Arg, Ctx, Flags};
use crate::store::UnixMs;

/// Who is acting on a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A client of this server, or the module itself.
    Local,
    /// A primary or the AOF, with an effect that the module wrote.
    Effect,
    /// A primary, with a command that the host ran natively there and that our filter rerouted here.
    NativeReplay,
}

/// One key, as one command or one step of the sweep sees it.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub ctx: &'a Ctx,
    pub flags: Flags,
    pub name: Arg<'a>,
    /// Fields with a deadline up to this have expired. A replayed command has [`UnixMs::EPOCH`], so none has.
    pub now: UnixMs,
    pub origin: Origin,
}

impl<'a> Visit<'a> {
    /// The module's own visit to a key of the selected db.
    pub fn own(ctx: &'a Ctx, name: Arg<'a>, now: UnixMs) -> Self {
        Self { ctx, flags: ctx.flags(), name, now, origin: Origin::Local }
    }
}

/// Why a key could not be used. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    WrongType,
    /// Its slot is on the move, and a key that the write needs is not here.
    SlotMoving,
    /// The write needs one of the host's commands, which is renamed or disabled.
    CommandDisabled,
    /// It has TTLs, which this host's own hashes cannot hold.
    HasTtls,
}
