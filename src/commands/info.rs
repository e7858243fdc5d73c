//! `INFO hfe`.

use std::ffi::CStr;

use crate::expiry::{self, export_all};
use crate::host::events::Info;
use crate::host::{Ctx, Flags, clock, facts};
use crate::keyspace::{STATS, lifecycle, registry};
use crate::settings;

/// Who keeps the TTL that a plain hash's field is given.
pub fn mode() -> &'static CStr {
    match (facts().has_field_ttls(), settings::we_keep_ttls()) {
        (false, _) => c"module",
        (true, false) => c"native",
        (true, true) => c"takeover",
    }
}

pub fn report(info: &Info) {
    lifecycle::settle();
    let (totals, stats, usage) = (registry::totals(), STATS.get(), expiry::usage());
    let is_replica = Ctx::detached().flags().contains(Flags::REPLICA);
    info.text(c"mode", mode());
    for (name, value) in [
        (c"hashes", totals.hashes as u64),
        (c"fields", totals.fields as u64),
        (c"fields_with_ttl", totals.timed as u64),
        (c"index_entries", totals.index_entries as u64),
        (c"expired_fields", stats.expired_active + stats.expired_lazy),
        (c"expired_fields_active", stats.expired_active),
        (c"expired_fields_lazy", stats.expired_lazy),
        (c"evicted_fields", stats.evicted),
        (c"sweep_cpu_us", usage.spent.as_micros() as u64),
        (c"sweep_out_of_budget", usage.exhausted),
        // A replica does not sweep, so its index keeps entries that are early.
        (c"oldest_overdue_ms", if is_replica { 0 } else { clock::now().since(registry::earliest_deadline()) }),
        (c"stream_entries", stats.stream_entries),
        (c"stream_errors", stats.stream_errors),
        (c"export_running", export_all::is_running().into()),
        (c"exported_hashes", stats.exported),
        (c"export_skipped", export_all::skipped()),
    ] {
        info.number(name, value);
    }
}
