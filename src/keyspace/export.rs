//! Turning a `timedhash` back into the host's own hash.

use super::effect::{self, Effect};
use super::{Fault, NewTtl, STATS, Visit, plain};
use crate::host::{Mode, Str, facts};
use crate::store::{Field, UnixMs};

impl Visit<'_> {
    /// Says whether the key was a `timedhash`. Only the host's own commands are replicated.
    pub fn export(&self, drop_ttls: bool) -> Result<bool, Fault> {
        let open = || plain::open(self, Mode::WRITE | Mode::NO_TOUCH);
        let Some(has_ttls) = open()?.hash().map(|hash| hash.soonest(self.now).next().is_some()) else {
            return Ok(false);
        };
        if has_ttls && !drop_ttls && !facts().has_field_ttls() {
            return Err(Fault::HasTtls);
        }
        if facts().has_field_ttls() {
            plain::check_reachable(self)?;
        }
        effect::check_anew(self, c"PEXPIREAT")?;
        while self.expire_some()? {}

        let mut key = open()?;
        let Some(hash) = key.hash().cloned() else { return Ok(false) };
        effect::replicate_anew(self, key.expiry(), || {
            key.refill(|key| {
                effect::each_run(hash.fields().map(|field| Field { deadline: UnixMs::NEVER, ..field }), |_, pairs| {
                    pairs.as_chunks().0.iter().for_each(|&[name, value]| _ = key.plain_set(name, value));
                    Effect::Set(NewTtl::Clear).replicate_natively(self, pairs);
                });
            });
        });
        key.close();
        if !drop_ttls {
            for field in hash.fields().filter(|field| field.deadline.is_set()) {
                plain::apply_natively(self, &key, Effect::Retime(field.deadline), &[Str::new(field.name).arg()]);
            }
        }
        self.ctx.signal_modified(self.name);
        STATS.with(|stats| stats.exported += 1);
        Ok(true)
    }
}
