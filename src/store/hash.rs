//! The hash whose fields have deadlines. It stores them; what has expired is for its caller to say.

use std::{iter, mem};

use smallvec::SmallVec;

use super::page::MAX_FIELDS;
use super::table::ONE_PAGE;
use super::{Field, Mover, NameHash, Page, Table, UnixMs};

/// How many lookups are worth preparing at once.
pub const BATCH: usize = 32;

#[derive(Clone)]
pub enum Hash {
    Small(Page),
    Large(Box<Table>),
}

/// Where a field is, until the hash next gains or loses one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub(super) page: u32,
    pub(super) slot: u8,
}

impl Place {
    pub(super) fn new(page: usize, slot: usize) -> Self {
        Self { page: page as u32, slot: slot as u8 }
    }
}

/// How many fields there are, expired or not, and how many of them have a TTL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub fields: usize,
    pub timed: usize,
}

impl Default for Hash {
    fn default() -> Self {
        Self::Small(Page::new())
    }
}

/// Reading.
impl Hash {
    #[inline]
    pub fn tally(&self) -> Tally {
        match self {
            Self::Small(page) => Tally { fields: page.len(), timed: page.timed() },
            Self::Large(table) => Tally { fields: table.len, timed: table.timed },
        }
    }

    #[inline]
    pub fn earliest(&self) -> UnixMs {
        match self {
            Self::Small(page) => page.earliest(),
            Self::Large(table) => table.pages.earliest(),
        }
    }

    /// The time under which an index lists this hash, or [`UnixMs::NEVER`].
    #[inline]
    pub fn filed(&self) -> UnixMs {
        match self {
            Self::Small(page) => page.filed(),
            Self::Large(table) => table.filed,
        }
    }

    pub fn page_count(&self) -> usize {
        match self {
            Self::Small(_) => 1,
            Self::Large(table) => table.pages.len(),
        }
    }

    #[inline]
    pub(super) fn page(&self, index: usize) -> &Page {
        match self {
            Self::Small(page) => page,
            Self::Large(table) => table.pages.get(index),
        }
    }

    #[inline]
    fn page_for(&self, hash: u64) -> usize {
        match self {
            Self::Small(_) => 0,
            Self::Large(table) => table.page_for(hash),
        }
    }

    pub(super) fn soonest_page(&self) -> usize {
        match self {
            Self::Small(_) => 0,
            Self::Large(table) => table.pages.soonest(),
        }
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<(Place, Field<'_>)> {
        self.find_hashed(NameHash::of(name), name)
    }

    #[inline]
    pub fn find_hashed(&self, hash: NameHash, name: &[u8]) -> Option<(Place, Field<'_>)> {
        let index = self.page_for(hash.0);
        let page = self.page(index);
        if let Self::Large(_) = self {
            page.prefetch();
        }
        page.find(hash.tag(), name).map(|(slot, field)| (Place::new(index, slot), field))
    }

    /// Starts to load what any use of the hash will need.
    #[inline]
    pub fn prefetch(&self) {
        if let Self::Small(page) = self {
            page.prefetch();
        }
    }

    /// Hashes up to [`BATCH`] names, and loads what their lookups will need with the cache misses side by side.
    #[inline]
    pub fn look_ahead<'a>(&self, names: impl Iterator<Item = &'a [u8]>) -> SmallVec<NameHash, BATCH> {
        let mut hashes = SmallVec::<NameHash, BATCH>::new();
        names.for_each(|name| hashes.push(NameHash::of(name)));
        if hashes.len() > 1 {
            if let Self::Large(table) = self {
                hashes.iter().for_each(|hash| table.pages.prefetch(table.page_for(hash.0)));
                hashes.iter().for_each(|hash| self.page(table.page_for(hash.0)).prefetch());
            }
            hashes.iter().for_each(|hash| self.page(self.page_for(hash.0)).prefetch_body(hash.tag()));
        }
        hashes
    }

    pub fn field(&self, place: Place) -> Field<'_> {
        self.page(place.page as usize).field(usize::from(place.slot))
    }

    /// Every field, expired or not.
    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        (0..self.page_count()).flat_map(|index| {
            self.page((index + 1).min(self.page_count() - 1)).prefetch_all();
            self.page(index).fields()
        })
    }

    pub fn live_fields(&self, now: UnixMs) -> impl Iterator<Item = Field<'_>> {
        self.fields().filter(move |field| field.deadline > now)
    }

    /// Counts the expired fields, at the cost of the pages that hold them.
    pub fn overdue(&self, now: UnixMs) -> usize {
        let count = |page: &Page| page.deadlines().filter(|&deadline| deadline <= now).count();
        match self {
            _ if self.earliest() > now => 0,
            Self::Small(page) => count(page),
            Self::Large(table) if table.latest <= now => table.timed,
            Self::Large(table) => {
                let mut overdue = 0;
                table.pages.each_due(table.pages.root(), now, &mut |page| overdue += count(page));
                overdue
            }
        }
    }

    pub fn live_len(&self, now: UnixMs) -> usize {
        self.tally().fields - self.overdue(now)
    }

    /// Whether the hash has fields, and every one has expired.
    pub fn all_expired(&self, now: UnixMs) -> bool {
        let Tally { fields, timed } = self.tally();
        self.earliest() <= now
            && timed == fields
            && (matches!(self, Self::Large(table) if table.latest <= now)
                || (0..self.page_count()).all(|index| self.page(index).deadlines().all(|deadline| deadline <= now)))
    }

    /// The fields at `cursor`, and the next cursor, which is 0 at the end. A scan from 0 meets each field that stays.
    pub fn scan(&self, cursor: u64) -> (impl Iterator<Item = Field<'_>>, u64) {
        let mask = match self {
            Self::Small(_) => 0,
            Self::Large(table) => table.mask_for(cursor),
        };
        let next = (cursor | !mask).reverse_bits().wrapping_add(1).reverse_bits();
        (self.page((cursor & mask) as usize).fields(), next)
    }

    /// The bytes allocated for the hash.
    pub fn footprint(&self) -> usize {
        match self {
            Self::Small(page) => page.capacity() + page.fields().map(|field| field.spilled_bytes()).sum::<usize>(),
            Self::Large(table) => size_of::<Table>() + table.bytes + table.pages.footprint(),
        }
    }
}

/// Changing.
impl Hash {
    pub fn set_filed(&mut self, filed: UnixMs) {
        match self {
            Self::Small(page) => page.set_filed(filed),
            Self::Large(table) => table.filed = filed,
        }
    }

    /// Changes one page, which gains at most a field with `deadline`.
    #[inline]
    fn edit(&mut self, index: usize, deadline: UnixMs, change: impl FnOnce(&mut Page)) {
        match self {
            Self::Small(page) => change(page),
            Self::Large(table) => {
                if deadline.is_set() {
                    table.latest = table.latest.max(deadline);
                }
                table.edit(index, change);
            }
        }
    }

    fn count_spills(&mut self, gained: usize, lost: usize) {
        if let Self::Large(table) = self {
            table.bytes = table.bytes + gained - lost;
        }
    }

    #[inline]
    pub fn set_deadline(&mut self, place: Place, deadline: UnixMs) {
        self.edit(place.page as usize, deadline, |page| page.set_deadline(usize::from(place.slot), deadline));
    }

    /// Stores a field, and says whether it is new. With no `deadline`, an existing field keeps its own.
    pub fn set(&mut self, name: &[u8], value: &[u8], deadline: Option<UnixMs>) -> bool {
        self.set_hashed(NameHash::of(name), name, value, deadline)
    }

    pub fn set_hashed(&mut self, hash: NameHash, name: &[u8], value: &[u8], deadline: Option<UnixMs>) -> bool {
        let Some((place, old)) = self.find_hashed(hash, name) else {
            self.insert(hash, Field { name, value, deadline: deadline.unwrap_or(UnixMs::NEVER) });
            return true;
        };
        let field = Field { name, value, deadline: deadline.unwrap_or(old.deadline) };
        self.count_spills(field.spilled_bytes(), old.spilled_bytes());
        self.edit(place.page as usize, field.deadline, |page| page.replace(usize::from(place.slot), field));
        false
    }

    /// Adds fields to a hash that is being built, and says whether all were new. If not, some may be left out.
    pub fn extend(&mut self, fields: &[Field]) -> bool {
        if self.tally().fields > 0 || fields.len() > ONE_PAGE {
            return fields.chunks(BATCH).all(|fields| {
                let hashes = self.look_ahead(fields.iter().map(|field| field.name));
                fields
                    .iter()
                    .zip(hashes)
                    .all(|(field, hash)| self.set_hashed(hash, field.name, field.value, Some(field.deadline)))
            });
        }
        let tagged: Vec<_> = fields.iter().map(|&field| (NameHash::of(field.name).tag(), field)).collect();
        // For each tag, the latest field that has it; and for each field, the one before it with its tag.
        let (mut latest, mut earlier) = ([None; 256], [None; ONE_PAGE]);
        for (slot, &(tag, field)) in tagged.iter().enumerate() {
            earlier[slot] = latest[usize::from(tag)].replace(slot as u8);
            let mut alike = iter::successors(earlier[slot], |&other| earlier[usize::from(other)]);
            if alike.any(|other| fields[usize::from(other)].name == field.name) {
                return false;
            }
        }
        *self = Self::Small(Page::of(&tagged));
        true
    }

    fn insert(&mut self, hash: NameHash, field: Field) {
        if let Self::Small(page) = self
            && page.len() >= ONE_PAGE
        {
            *self = Self::Large(Box::new(Table::new(mem::replace(page, Page::new()))));
        }
        if let Self::Large(table) = self {
            table.grow();
            while table.pages.get(table.page_for(hash.0)).len() == MAX_FIELDS {
                table.split();
            }
        }
        self.count_spills(field.spilled_bytes(), 0);
        self.edit(self.page_for(hash.0), field.deadline, |page| page.push(hash.tag(), field));
    }

    pub fn remove(&mut self, place: Place) {
        self.remove_slots(place.page as usize, &[place.slot], |_| ());
    }

    /// Removes the expired fields of the page that has the earliest deadline, and shows each to `removed` first.
    pub fn sweep_page(&mut self, now: UnixMs, removed: impl FnMut(Field)) {
        let index = self.soonest_page();
        let mut due = SmallVec::<u8, 256>::new();
        due.extend(self.page(index).deadlines().enumerate().filter(|&(_, at)| at <= now).map(|(slot, _)| slot as u8));
        self.remove_slots(index, &due, removed);
    }

    fn remove_slots(&mut self, index: usize, slots: &[u8], mut removed: impl FnMut(Field)) {
        let mut spilled = 0;
        self.edit(index, UnixMs::NEVER, |page| {
            page.remove(slots, |field| {
                spilled += field.spilled_bytes();
                removed(field);
            });
        });
        self.count_spills(0, spilled);
        if let Self::Large(table) = self {
            table.shrink(slots.len());
            if table.pages.len() == 1
                && let Some(mut page) = table.pop()
            {
                page.set_filed(table.filed);
                *self = Self::Small(page);
            }
        }
    }

    /// Offers one page and its spills to `mover`.
    pub fn defrag_page(&mut self, index: usize, mover: &mut impl Mover) {
        self.edit(index, UnixMs::NEVER, |page| page.defrag(mover));
    }

    /// Panics unless every invariant holds.
    #[cfg(any(test, fuzzing))]
    pub fn validate(&self) {
        let (mut tally, mut bytes) = (Tally::default(), 0);
        for index in 0..self.page_count() {
            let page = self.page(index);
            page.validate();
            tally = Tally { fields: tally.fields + page.len(), timed: tally.timed + page.timed() };
            bytes += page.capacity();
            for (slot, field) in page.fields().enumerate() {
                assert_eq!(self.find(field.name), Some((Place::new(index, slot), field)));
                bytes += field.spilled_bytes();
            }
        }
        assert_eq!(tally, self.tally());
        if let Self::Large(table) = self {
            assert!(table.pages.len() > 1);
            assert_eq!(bytes, table.bytes);
            assert!((0..self.page_count()).all(|index| self.page(index).len() <= table.widest));
            assert!(self.fields().all(|field| !field.deadline.is_set() || field.deadline <= table.latest));
            table.pages.validate(table.pages.root(), self.earliest());
        }
    }
}
