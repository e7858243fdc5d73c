//! What can go wrong in a command, in the words that the client sees.

use std::ffi::CStr;

use crate::host::Refusal;
use crate::keyspace::Fault;

pub type Result<T> = std::result::Result<T, Error>;

pub enum Error {
    Key(Fault),
    /// The host's own error.
    Host(Vec<u8>),
    Disabled,
    Arity,
    Syntax,
    UnknownArgument(Vec<u8>),
    NotInteger(&'static str),
    NotFloat(&'static str),
    InvalidDeadline,
    /// Text that needs no filling in, without its `ERR`.
    Other(&'static str),
}

impl Error {
    /// Bytes, since an argument that is quoted need not be UTF-8.
    #[cold]
    pub fn text(self, command: &CStr) -> Vec<u8> {
        let command = command.to_string_lossy();
        match self {
            Self::Host(text) => return text,
            Self::UnknownArgument(word) => return [b"ERR unknown argument: ", &word[..]].concat(),
            Self::Key(Fault::WrongType) => "WRONGTYPE Operation against a key holding the wrong kind of value".into(),
            Self::Key(Fault::SlotMoving) => "TRYAGAIN The key's slot is being migrated".into(),
            Self::Key(Fault::HasTtls) => {
                "ERR this server's own hashes cannot hold field TTLs: add DROPTTL to drop them, or upgrade it first"
                    .into()
            }
            Self::Key(Fault::CommandDisabled) => {
                format!("ERR '{command}' needs a command that is renamed or disabled on this server")
            }
            Self::Disabled => format!("ERR unknown command '{command}': it is renamed or disabled on this server"),
            Self::Arity => format!("ERR wrong number of arguments for '{command}' command"),
            Self::Syntax => "ERR syntax error".into(),
            Self::NotInteger(what) => format!("ERR {what} is not an integer or out of range"),
            Self::NotFloat(what) => format!("ERR {what} is not a valid float"),
            Self::InvalidDeadline => format!("ERR invalid expire time in '{command}' command"),
            Self::Other(text) => format!("ERR {text}"),
        }
        .into_bytes()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Key(fault)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Key(if refusal == Refusal::Cluster { Fault::SlotMoving } else { Fault::CommandDisabled })
    }
}
