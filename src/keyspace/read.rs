//! Reading a hash of either kind, with expired fields hidden.

use std::borrow::Cow;
use std::mem;

use super::{Fault, Visit, lazy, plain};
use crate::host::{Arg, Key, Kind, Mode, Str, facts};
use crate::store::{BATCH, Field, Hash};

pub struct Reader<'a> {
    visit: &'a Visit<'a>,
    key: Key,
    /// The expired fields that were asked for.
    met: Vec<Str>,
}

impl Visit<'_> {
    #[inline]
    pub fn read(&self) -> Result<Reader<'_>, Fault> {
        Ok(Reader { visit: self, key: plain::open(self, Mode::READ)?, met: Vec::new() })
    }

    /// For a `timedhash`, what `look` makes of it, or `Some(None)` if all its fields have expired. No access is counted.
    pub fn peek<T>(&self, look: impl FnOnce(&Hash) -> T) -> Option<Option<T>> {
        let key = self.ctx.open(self.name, Mode::READ | Mode::NO_TOUCH);
        key.hash().map(|hash| (!hash.all_expired(self.now)).then(|| look(hash)))
    }
}

impl Reader<'_> {
    /// Shows `read` each field in turn, unless it is missing or has expired.
    #[inline]
    pub fn each(&mut self, names: &[Arg], mut read: impl FnMut(Option<Field>)) {
        let Some(hash) = self.key.hash() else {
            return names.iter().for_each(|&name| plain::with_field(self.visit, &self.key, name, &mut read));
        };
        for names in names.chunks(BATCH) {
            for (name, name_hash) in names.iter().zip(&hash.look_ahead(names.iter().map(|name| name.bytes()))) {
                let found = hash.find_hashed(*name_hash, name.bytes()).map(|(_, field)| field);
                let live = found.filter(|field| field.deadline > self.visit.now);
                if found.is_some() && live.is_none() {
                    self.met.push(Arg::to_owned(*name));
                }
                read(live);
            }
        }
    }

    /// The whole hash, from which the caller must hide expired fields. A plain one is copied.
    pub fn whole(&self) -> Cow<'_, Hash> {
        let Some(hash) = self.key.hash() else { return Cow::Owned(plain::copy_all(self.visit, &self.key)) };
        if hash.earliest() <= self.visit.now {
            lazy::note(self.visit, Vec::new());
        }
        Cow::Borrowed(hash)
    }

    pub fn len(&self) -> usize {
        self.key.hash().map_or_else(|| self.whole().tally().fields, |hash| hash.live_len(self.visit.now))
    }

    pub fn is_timed(&self) -> bool {
        self.key.kind() == Kind::Timed
    }

    pub fn may_have_ttls(&self) -> bool {
        self.is_timed() || facts().has_field_ttls()
    }
}

impl Drop for Reader<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.met.is_empty() {
            lazy::note(self.visit, mem::take(&mut self.met));
        }
    }
}
