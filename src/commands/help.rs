//! `HFE HELP`, from the command table.

use std::ffi::CString;

use super::table::{COMMANDS, Family};
use super::{Call, Result, is_native};
use crate::host::{ArgDoc, ArgKind};

/// `HFE HELP`
pub fn help(call: &Call) -> Result<()> {
    let mut lines = vec![
        "HFE <command> [<arg> ...] runs a command below, and clients need only its usual name.".to_owned(),
        "Those marked with * have only that name.".to_owned(),
    ];
    for (index, command) in COMMANDS.iter().enumerate() {
        let mark = match command.family {
            Family::Backport if is_native(index) => continue,
            Family::Backport | Family::Own => " *",
            _ => "",
        };
        let name = command.doc.name.to_string_lossy().to_uppercase();
        lines.push(format!("{}{mark}", [name, usage(command.doc.args, " ")].join(" ").trim_end()));
        lines.push(format!("    {}", command.doc.summary.to_string_lossy()));
    }
    call.reply_array(lines.len());
    lines.into_iter().for_each(|line| call.reply_status(&CString::new(line).unwrap_or_default()));
    Ok(())
}

fn usage(args: &[ArgDoc], separator: &str) -> String {
    let describe = |arg: &ArgDoc| {
        let body = match arg.kind {
            ArgKind::Token => None,
            ArgKind::OneOf(parts) => Some(usage(parts, " | ")),
            ArgKind::Block(parts) => Some(usage(parts, " ")),
            _ => Some(arg.name.to_string_lossy().into_owned()),
        };
        let text = arg
            .token
            .map(|token| token.to_string_lossy().into_owned())
            .into_iter()
            .chain(body)
            .collect::<Vec<_>>()
            .join(" ");
        let text = if arg.multiple { format!("{text} [{text} ...]") } else { text };
        if arg.optional { format!("[{text}]") } else { text }
    };
    args.iter().map(describe).collect::<Vec<_>>().join(separator)
}
