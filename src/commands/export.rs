//! The way out: `HFE.EXPORT` and `HFE.EXPORTALL`.

use super::args::is;
use super::{Call, Error, Result};
use crate::expiry::export_all;
use crate::host::{Arg, facts};
use crate::keyspace::{Fault, registry};

fn drops_ttls(args: &[Arg]) -> Result<bool> {
    match args {
        [] => Ok(false),
        [word] if is(word, "dropttl") => Ok(true),
        _ => Err(Error::Syntax),
    }
}

/// `HFE.EXPORT key [DROPTTL]`
pub fn export(call: &Call) -> Result<()> {
    call.reply_integer(call.key.export(drops_ttls(&call.args[1..])?)?.into());
    Ok(())
}

/// `HFE.EXPORTALL [DROPTTL]`
pub fn export_all(call: &Call) -> Result<()> {
    let drop_ttls = drops_ttls(call.args)?;
    if !drop_ttls && !facts().has_field_ttls() && registry::totals().timed > 0 {
        return Err(Fault::HasTtls.into());
    }
    export_all::start(drop_ttls);
    call.reply_status(c"OK");
    Ok(())
}
