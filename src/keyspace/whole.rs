//! Writes to a key as a whole, whatever its type.

use super::{Fault, Visit, effect};
use crate::host::{Arg, EventClass, Kind, Mode, Target};

/// The most elements in one replicated `RPUSH`.
const PUSH_BATCH: usize = 1024;

impl Visit<'_> {
    /// Drops the key's own TTL, and says whether it had one.
    pub fn persist(&self) -> bool {
        let mut key = self.ctx.open(self.name, Mode::WRITE);
        if key.expiry().is_none() {
            return false;
        }
        key.set_expiry(None);
        key.close();
        effect::replicate_persist(self);
        self.ctx.signal_modified(self.name);
        self.ctx.notify(EventClass::GENERIC, c"persist", self.name);
        true
    }

    /// Makes the key the list that `SORT` gave. Replicas get the list, since their fields may be hidden at other times.
    pub fn store_sorted(&self, elements: &[Arg]) -> Result<(), Fault> {
        effect::check_anew(self, c"RPUSH")?;
        let mut key = self.ctx.open(self.name, Mode::WRITE);
        if key.kind() == Kind::Missing && elements.is_empty() {
            return Ok(());
        }
        key.unlink();
        elements.iter().for_each(|&element| key.push_to_list(element));
        key.close();
        effect::replicate_anew(self, None, || {
            for batch in elements.chunks(PUSH_BATCH) {
                self.ctx.replicate(Target::Both, c"RPUSH", &[&[self.name], batch].concat());
            }
        });
        self.ctx.signal_modified(self.name);
        let (class, event) =
            if elements.is_empty() { (EventClass::GENERIC, c"del") } else { (EventClass::LIST, c"sortstore") };
        self.ctx.notify(class, event, self.name);
        Ok(())
    }
}
