//! `DELEX` and `DIGEST`, for hosts that lack them. The host's `DEL` does the deleting, and replicates.

use twox_hash::XxHash3_64;

use super::args::choice;
use super::{Call, Error, Result};

fn digest_of(value: &[u8]) -> String {
    format!("{:016x}", XxHash3_64::oneshot(value))
}

/// `DIGEST key`
pub fn digest(call: &Call) -> Result<()> {
    let value = call.call(c"get", call.args)?.checked().map_err(Error::Host)?;
    call.reply_optional(value.bytes().map(digest_of).as_ref().map(String::as_bytes));
    Ok(())
}

/// `DELEX key [IFEQ value | IFNE value | IFDEQ digest | IFDNE digest]`
pub fn delex(call: &Call) -> Result<()> {
    let goes = match call.args[1..] {
        [] => true,
        [test, operand] => meets(call, test.bytes(), operand.bytes())?,
        _ => return Err(Error::Arity),
    };
    if goes {
        call.reply_with(&call.call(c"DEL", &call.args[..1])?);
    } else {
        call.reply_integer(0);
    }
    Ok(())
}

fn meets(call: &Call, test: &[u8], operand: &[u8]) -> Result<bool> {
    let reply = call.call(c"get", &call.args[..1])?.checked();
    let reply = reply.map_err(|_| Error::Other("Key should be of string type if conditions are specified"))?;
    let Some(value) = reply.bytes() else { return Ok(false) };
    let tests = [("ifeq", (false, true)), ("ifne", (false, false)), ("ifdeq", (true, true)), ("ifdne", (true, false))];
    let (by_digest, wanted) =
        choice(test, &tests).ok_or(Error::Other("Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE"))?;
    if by_digest && operand.len() != 16 {
        return Err(Error::Other("must be exactly 16 hexadecimal characters"));
    }
    Ok(wanted == if by_digest { digest_of(value).as_bytes().eq_ignore_ascii_case(operand) } else { value == operand })
}
