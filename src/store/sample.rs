//! Uniform random choice among a hash's live fields.

use std::collections::HashSet;

use super::{Field, Hash, Place, UnixMs};

impl Hash {
    /// One draw from a grid of pages by slots. Every field has one cell, so hits are uniform over uneven pages.
    fn draw(&self, now: UnixMs) -> Option<Place> {
        let width = match self {
            Self::Small(page) => page.len(),
            Self::Large(table) => table.widest,
        };
        let (page, slot) = (fastrand::usize(..self.page_count()), fastrand::usize(..width.max(1)));
        let place = Place::new(page, slot);
        (slot < self.page(page).len() && self.field(place).deadline > now).then_some(place)
    }

    fn live_places(&self, now: UnixMs) -> Vec<Place> {
        let mut places = Vec::new();
        if !self.all_expired(now) {
            for page in 0..self.page_count() {
                let live = self.page(page).deadlines().enumerate().filter(|&(_, deadline)| deadline > now);
                places.extend(live.map(|(slot, _)| Place::new(page, slot)));
            }
        }
        places
    }

    /// `count` live fields that `accept` takes, unless drawing them would cost more than listing them all.
    fn draw_many(&self, now: UnixMs, count: usize, mut accept: impl FnMut(Place) -> bool) -> Option<Vec<Place>> {
        let fields = self.tally().fields;
        if count > 1.max(fields / 16) {
            return None;
        }
        let draws = (0..4 + self.page_count() + 8 * count).filter_map(|_| self.draw(now));
        let places: Vec<_> = draws.filter(|&place| accept(place)).take(count).collect();
        (places.len() == count).then_some(places)
    }

    /// Up to `count` distinct live fields.
    pub fn sample_distinct(&self, now: UnixMs, count: usize) -> impl ExactSizeIterator<Item = Field<'_>> {
        let mut seen = HashSet::new();
        let places = self.draw_many(now, count, |place| count == 1 || seen.insert(place)).unwrap_or_else(|| {
            let mut places = self.live_places(now);
            if count < places.len() {
                for next in 0..count {
                    let chosen = fastrand::usize(next..places.len());
                    places.swap(next, chosen);
                }
                places.truncate(count);
            }
            places
        });
        places.into_iter().map(|place| self.field(place))
    }

    /// `count` live fields, each drawn from all of them; none if none is live.
    pub fn sample_repeating(&self, now: UnixMs, count: usize) -> impl ExactSizeIterator<Item = Field<'_>> {
        let drawn = self.draw_many(now, count, |_| true);
        let is_drawn = drawn.is_some();
        let places = drawn.unwrap_or_else(|| self.live_places(now));
        let count = if places.is_empty() { 0 } else { count };
        (0..count).map(move |next| self.field(places[if is_drawn { next } else { fastrand::usize(..places.len()) }]))
    }
}
