//! `HFE.EXPORTALL`: a scan of every db that exports each `timedhash`, a key at a time.

use crate::host::{Ctx, Flags, Global, KeyCursor, Str, log_notice, log_warning};
use crate::keyspace::{Fault, Visit, registry};
use crate::store::UnixMs;

struct Export {
    drop_ttls: bool,
    db: usize,
    /// `None` once the db has been scanned.
    cursor: Option<KeyCursor>,
    found: Vec<Str>,
    /// Whether this pass has met a key that is worth another pass: renames can slip behind the cursor.
    again: bool,
    /// A new pass starts with the next tick of the cron.
    resting: bool,
}

static EXPORT: Global<Option<Export>> = Global::new(None);
/// The hashes that the latest pass had to leave.
static SKIPPED: Global<u64> = Global::new(0);

pub fn start(drop_ttls: bool) {
    let cursor = Some(KeyCursor::new());
    EXPORT.set(Some(Export { drop_ttls, db: 0, cursor, found: Vec::new(), again: false, resting: false }));
    SKIPPED.set(0);
}

pub fn is_running() -> bool {
    EXPORT.with(|export| export.is_some())
}

pub fn skipped() -> u64 {
    SKIPPED.get()
}

pub(super) fn is_ready() -> bool {
    EXPORT.with(|export| export.as_ref().is_some_and(|export| !export.resting))
}

pub(super) fn on_cron(ctx: &Ctx) {
    let Some(export) = EXPORT.with(Option::take) else { return };
    if ctx.flags().contains(Flags::REPLICA) {
        log_warning("The export has stopped, since this server is now a replica. Run HFE.EXPORTALL on the primary.");
    } else if export.resting {
        start(export.drop_ttls);
    } else {
        EXPORT.set(Some(export));
    }
}

/// Exports one key or scans a few, and says whether there was anything to do.
pub(super) fn step(ctx: &Ctx, now: UnixMs) -> bool {
    // Taken out, since the host may call back into the module.
    let Some(mut export) = EXPORT.with(|export| export.take_if(|export| !export.resting)) else { return false };
    if export.advance(ctx, now) {
        EXPORT.set(Some(export));
    } else {
        log_notice(&format!("The export has ended. Keys that are still a timedhash: {}", registry::totals().hashes));
    }
    true
}

impl Export {
    /// False once the export is over.
    fn advance(&mut self, ctx: &Ctx, now: UnixMs) -> bool {
        ctx.select(self.db);
        if let Some(name) = self.found.pop() {
            match Visit::own(ctx, name.arg(), now).export(self.drop_ttls) {
                Ok(true) | Err(Fault::SlotMoving) => self.again = true,
                Err(Fault::HasTtls | Fault::CommandDisabled) => SKIPPED.with(|skipped| *skipped += 1),
                Ok(false) | Err(Fault::WrongType) => {}
            }
        } else if let Some(cursor) = self.cursor.as_mut().filter(|_| registry::any_timed_in(self.db)) {
            if !(0..16).all(|_| cursor.next_timed(ctx, |name, _| self.found.push(Str::new(name)))) {
                self.cursor = None;
            }
        } else if let Some(db) = registry::next_used_db(self.db + 1) {
            (self.db, self.cursor) = (db, Some(KeyCursor::new()));
        } else {
            self.resting = true;
            let left = registry::totals().hashes as u64;
            return left > 0 && (self.again || left > skipped());
        }
        true
    }
}
