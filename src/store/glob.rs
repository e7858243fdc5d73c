//! The host's glob patterns, matched in time linear in pattern × text.

pub fn glob_matches(mut pattern: &[u8], mut text: &[u8]) -> bool {
    // The host's matcher needs a byte to start; only a lone `*` bypasses it.
    if text.is_empty() {
        return pattern.is_empty() || pattern == b"*";
    }
    // Only the last star ever needs to take more: what follows it, and the text at which that was last tried.
    let mut retry = None;
    while let Some((&byte, rest)) = text.split_first() {
        if let [b'*', after @ ..] = pattern {
            pattern = after;
            retry = Some((after, text));
        } else if let Some(after) = match_one(pattern, byte) {
            (pattern, text) = (after, rest);
        } else if let Some((after, [_, later @ ..])) = retry {
            (pattern, text) = (after, later);
            retry = Some((after, later));
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// What follows the pattern's first element, if that matches `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    match pattern {
        [] => None,
        [b'?', rest @ ..] => Some(rest),
        [b'[', b'^', class @ ..] => match_class(class, byte, false),
        [b'[', class @ ..] => match_class(class, byte, true),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte).then_some(rest),
    }
}

fn match_class(mut class: &[u8], byte: u8, wanted: bool) -> Option<&[u8]> {
    let mut found = false;
    loop {
        let (low, high, rest) = match class {
            [] => return (found == wanted).then_some(class),
            [b']', rest @ ..] => return (found == wanted).then_some(rest),
            [b'\\', only, rest @ ..] => (only, only, rest),
            [low, b'-', high, rest @ ..] => (low, high, rest),
            [only, rest @ ..] => (only, only, rest),
        };
        // The host compares C `char`s, which are signed on some machines.
        let [low, high, byte] = [*low, *high, byte].map(|byte| byte as std::ffi::c_char);
        found |= (low.min(high)..=low.max(high)).contains(&byte);
        class = rest;
    }
}
