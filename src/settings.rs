//! Our settings, and those of the host that we follow.

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use bitflags::bitflags;

use crate::host::{Ctx, Global, LoadResult, TextSetting, facts};

static ACTIVE_EXPIRE: AtomicBool = AtomicBool::new(true);
static TAKEOVER: AtomicBool = AtomicBool::new(false);
static EVICT_FIELDS: AtomicBool = AtomicBool::new(false);
static STREAM_MAXLEN: AtomicI64 = AtomicI64::new(0);
static SUBKEY_TEXT: TextSetting = TextSetting::new(set_subkey_channels);
static STREAMS_TEXT: TextSetting = TextSetting::new(set_stream_rules);

static SUBKEY_CHANNELS: Global<SubkeyChannels> = Global::new(SubkeyChannels::empty());
static STREAM_RULES: Global<Option<Rc<[StreamRule]>>> = Global::new(None);
static HOST: Global<HostSettings> = Global::new(HostSettings { expire_effort: 1, listpack_entries: 512 });

/// In a stream's name, what stands for the key's hash tag.
pub const TAG: &[u8] = b"{tag}";

bitflags! {
    #[derive(Clone, Copy)]
    pub struct SubkeyChannels: u8 {
        const SPACE = 1;
        const EVENT = 2;
        const ITEM = 4;
        const SPACE_EVENT = 8;
    }
}

pub struct StreamRule {
    pub pattern: Vec<u8>,
    pub stream: Vec<u8>,
}

/// These keep the host's defaults where `CONFIG` is disabled.
#[derive(Clone, Copy)]
pub struct HostSettings {
    pub expire_effort: usize,
    pub listpack_entries: usize,
}

pub fn register(ctx: &Ctx) -> LoadResult {
    ctx.register_switch(c"active-expire", &ACTIVE_EXPIRE)?;
    ctx.register_switch(c"takeover", &TAKEOVER)?;
    ctx.register_switch(c"evict-fields", &EVICT_FIELDS)?;
    ctx.register_count(c"expiry-stream-maxlen", &STREAM_MAXLEN)?;
    ctx.register_text(c"notify-subkey-events", &SUBKEY_TEXT)?;
    ctx.register_text(c"expiry-streams", &STREAMS_TEXT)?;
    ctx.load_settings()?;
    follow_host(ctx);
    Ok(())
}

/// For a load that was refused: the host will close the library, and free nothing of ours.
pub fn release() {
    SUBKEY_TEXT.clear();
    STREAMS_TEXT.clear();
}

pub fn follow_host(ctx: &Ctx) {
    let old = host();
    HOST.set(HostSettings {
        expire_effort: ctx.host_setting("active-expire-effort").unwrap_or(old.expire_effort),
        listpack_entries: ctx.host_setting("hash-max-listpack-entries").unwrap_or(old.listpack_entries),
    });
}

pub fn host() -> HostSettings {
    HOST.get()
}

pub fn active_expire() -> bool {
    ACTIVE_EXPIRE.load(Relaxed)
}

/// Whether a TTL on a field of a plain hash is ours to keep, and not the host's.
#[inline]
pub fn we_keep_ttls() -> bool {
    !facts().has_field_ttls() || TAKEOVER.load(Relaxed)
}

pub fn evict_fields() -> bool {
    EVICT_FIELDS.load(Relaxed)
}

pub fn stream_maxlen() -> Option<i64> {
    Some(STREAM_MAXLEN.load(Relaxed)).filter(|&len| len > 0)
}

#[inline]
pub fn subkey_channels() -> SubkeyChannels {
    SUBKEY_CHANNELS.get()
}

pub fn stream_rules() -> Option<Rc<[StreamRule]>> {
    STREAM_RULES.with(|rules| rules.clone())
}

fn set_subkey_channels(text: &[u8]) -> Result<(), String> {
    let channels = text.iter().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| match byte.to_ascii_uppercase() {
        b'S' => Ok(SubkeyChannels::SPACE),
        b'T' => Ok(SubkeyChannels::EVENT),
        b'I' => Ok(SubkeyChannels::ITEM),
        b'V' => Ok(SubkeyChannels::SPACE_EVENT),
        _ => Err(format!("unknown channel '{}': use any of the letters S, T, I and V, or \"\"", byte.escape_ascii())),
    });
    SUBKEY_CHANNELS.set(channels.collect::<Result<_, _>>()?);
    Ok(())
}

fn set_stream_rules(text: &[u8]) -> Result<(), String> {
    let words: Vec<_> = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
    let has_curly_quote = |word: &[u8]| String::from_utf8_lossy(word).contains(['“', '”', '‘', '’']);
    if let Some(word) = words.iter().find(|word| **word == b"#" || word.ends_with(b",") || has_curly_quote(word)) {
        return Err(format!(
            "'{}' looks like a slip: put only spaces between the words, plain quotes around them all, and no comment on the line",
            word.escape_ascii()
        ));
    }
    let (pairs, []) = words.as_chunks() else {
        return Err("the last pattern has no stream: give pairs, as in \"pattern stream [pattern stream ...]\"".into());
    };
    for [_, stream] in pairs {
        // Only a name's first brace counts toward its slot.
        let from_brace = stream.iter().position(|&byte| byte == b'{').map(|brace| &stream[brace..]);
        if facts().cluster && !from_brace.is_some_and(|rest| rest.starts_with(TAG)) {
            return Err(format!(
                "in a cluster a stream's name must hold {{tag}}, before any other brace, and '{}' does not",
                stream.escape_ascii()
            ));
        }
    }
    let rules = pairs.iter().map(|[pattern, stream]| StreamRule { pattern: pattern.to_vec(), stream: stream.to_vec() });
    STREAM_RULES.set((!pairs.is_empty()).then(|| rules.collect()));
    Ok(())
}
