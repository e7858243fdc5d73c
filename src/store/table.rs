//! A linear-hashing table of pages, which grows and shrinks a page at a time.

use super::pages::Pages;
use super::{NameHash, Page, TINY, UnixMs};

/// The most fields that a hash keeps in one page, and that a merge puts into one.
pub const ONE_PAGE: usize = if TINY { 10 } else { 128 };
/// The average fields per page above which a table grows; it shrinks below half of that.
const LOAD: usize = if TINY { 4 } else { 40 };

#[derive(Clone)]
pub struct Table {
    pub(super) pages: Pages,
    pub(super) len: usize,
    pub(super) timed: usize,
    /// The memory of the pages and their spills.
    pub(super) bytes: usize,
    /// No page has more fields than this.
    pub(super) widest: usize,
    /// No deadline is later than this.
    pub(super) latest: UnixMs,
    pub(super) filed: UnixMs,
}

impl Table {
    pub(super) fn new(page: Page) -> Self {
        let mut table = Self {
            pages: Pages::new(),
            len: 0,
            timed: 0,
            bytes: page.fields().map(|field| field.spilled_bytes()).sum(),
            widest: 0,
            latest: page.deadlines().filter(|deadline| deadline.is_set()).max().unwrap_or(UnixMs::EPOCH),
            filed: page.filed(),
        };
        table.push(page);
        table
    }

    /// The bits of a hash that choose its page.
    #[inline]
    pub(super) fn mask_for(&self, hash: u64) -> u64 {
        let pages = self.pages.len() as u64;
        let deep = pages.next_power_of_two() - 1;
        // A page has the deep mask once its upper half exists as a page of its own.
        if (hash & deep) | deep.div_ceil(2) < pages { deep } else { deep >> 1 }
    }

    #[inline]
    pub(super) fn page_for(&self, hash: u64) -> usize {
        (hash & self.mask_for(hash)) as usize
    }

    #[inline]
    pub(super) fn edit<T>(&mut self, index: usize, change: impl FnOnce(&mut Page) -> T) -> T {
        self.pages.edit(index, |page| {
            let (len, timed, bytes) = (page.len(), page.timed(), page.capacity());
            let result = change(page);
            self.len = self.len + page.len() - len;
            self.timed = self.timed + page.timed() - timed;
            self.bytes = self.bytes + page.capacity() - bytes;
            self.widest = self.widest.max(page.len());
            result
        })
    }

    fn push(&mut self, page: Page) {
        self.len += page.len();
        self.timed += page.timed();
        self.bytes += page.capacity();
        self.widest = self.widest.max(page.len());
        self.pages.push(page);
    }

    pub(super) fn pop(&mut self) -> Option<Page> {
        let page = self.pages.pop()?;
        self.len -= page.len();
        self.timed -= page.timed();
        self.bytes -= page.capacity();
        Some(page)
    }

    pub(super) fn split(&mut self) {
        let index = self.pages.len();
        let bit = 1 << index.ilog2();
        let page = self.edit(index - bit, |page| page.split_off(|name| NameHash::of(name).0 & bit as u64 != 0));
        self.push(page);
    }

    pub(super) fn grow(&mut self) {
        // Two, so that the table catches up after it was one page.
        for _ in 0..2 {
            if self.len > self.pages.len() * LOAD {
                self.split();
            }
        }
    }

    /// Merges pages after `removed` fields went, at a cost in proportion to them.
    pub(super) fn shrink(&mut self, removed: usize) {
        for _ in 0..=removed {
            let last = self.pages.len() - 1;
            if self.len >= last * (LOAD / 2) {
                return;
            }
            let into = last - (1 << last.ilog2());
            if self.pages.get(into).len() + self.pages.get(last).len() > ONE_PAGE {
                return;
            }
            if let Some(page) = self.pop() {
                self.edit(into, |other| other.absorb(page));
            }
        }
    }
}
