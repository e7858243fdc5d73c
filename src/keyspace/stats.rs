//! The running totals that `INFO` reports.

use crate::host::Global;

#[derive(Clone, Copy)]
pub struct Stats {
    pub expired_active: u64,
    pub expired_lazy: u64,
    pub evicted: u64,
    pub stream_entries: u64,
    pub stream_errors: u64,
    pub exported: u64,
}

pub static STATS: Global<Stats> = Global::new(Stats {
    expired_active: 0,
    expired_lazy: 0,
    evicted: 0,
    stream_entries: 0,
    stream_errors: 0,
    exported: 0,
});
