//! The host's commands on whole keys that need our help.

use super::args::is;
use super::{Call, Error, Result};
use crate::host::{Rights, Str, events};
use crate::keyspace::effect;
use crate::settings;

/// `TYPE key`
pub fn kind(call: &Call) -> Result<()> {
    match call.key.peek(|_| ()) {
        Some(Some(())) => call.reply_status(c"hash"),
        None if call.forward() => {}
        _ => call.reply_status(c"none"),
    }
    Ok(())
}

/// `OBJECT ENCODING key`
pub fn object(call: &Call) -> Result<()> {
    if !is(call.args[0], "encoding") {
        return call.forward().ok_or(Error::Syntax);
    }
    match call.key.peek(|hash| hash.tally().fields) {
        Some(Some(len)) if len <= settings::host().listpack_entries => call.reply_bytes(b"listpackex"),
        Some(Some(_)) => call.reply_bytes(b"hashtable"),
        None if call.forward() => {}
        _ => call.reply_null(),
    }
    Ok(())
}

/// `PERSIST key`, in the form that replicas and the AOF can run whatever has been renamed.
pub fn persist(call: &Call) -> Result<()> {
    call.reply_integer(call.key.persist().into());
    Ok(())
}

/// `COPY source destination [DB db] [REPLACE]`, for a host that would leave its caller in the destination's db.
pub fn copy(call: &Call) -> Result<()> {
    // The host would also replicate it from there.
    let reply = call.call_as(Rights::Unreplicated, c"copy", call.args).map_err(Error::from)?;
    if reply.integer() == Some(1) {
        effect::replicate_as_host(
            &call.key,
            c"COPY",
            &[&[Str::new("COPY").arg()], call.args].concat(),
            events::watches_keys(),
        );
    }
    call.reply_with(&reply);
    Ok(())
}
