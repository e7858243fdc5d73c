//! Waiting for a condition, or for the clock.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// How long anything may take before a test gives up. Only a failing test waits this long.
pub fn patience() -> Duration {
    let wrapped = std::env::var_os("HFE_WRAPPER").is_some();
    Duration::from_secs(if wrapped { 600 } else { 60 })
}

/// Polls until `condition` holds. `what` completes "gave up waiting until …".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        let waited = start.elapsed();
        assert!(waited < patience(), "gave up waiting until {what}");
        sleep((waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

/// Unix time in milliseconds, on the clock that the servers read too.
pub fn now_ms() -> i64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    since_epoch.as_millis() as i64
}

/// Returns once the clock is later than `deadline`, in Unix milliseconds.
pub fn wait_past(deadline: i64) {
    while let Ok(left) = u64::try_from(deadline - now_ms()) {
        sleep(Duration::from_millis(left + 1));
    }
}
