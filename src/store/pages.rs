//! The array of a table's pages, under a tree of their earliest deadlines.

use std::ops::Range;

use smallvec::SmallVec;

use super::page::prefetch;
use super::{Page, TINY, UnixMs};

const FAN_OUT: usize = if TINY { 2 } else { 16 };
/// Pages per segment of the array, so that growing it never copies more than one segment.
const SEGMENT: usize = if TINY { 4 } else { 4096 };

#[derive(Clone)]
struct Slot {
    page: Page,
    earliest: UnixMs,
}

/// A node of the tree. Those of level 0 are the pages.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub level: u32,
    pub index: u32,
}

#[derive(Clone)]
pub struct Pages {
    segments: SmallVec<Vec<Slot>, 1>,
    len: usize,
    /// The levels between the pages and the root, lowest first. Each entry is the least of its children.
    levels: Vec<Vec<UnixMs>>,
    earliest: UnixMs,
}

impl Pages {
    pub fn new() -> Self {
        Self { segments: SmallVec::new(), len: 0, levels: Vec::new(), earliest: UnixMs::NEVER }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn earliest(&self) -> UnixMs {
        self.earliest
    }

    #[inline]
    pub fn get(&self, index: usize) -> &Page {
        &self.segments[index / SEGMENT][index % SEGMENT].page
    }

    #[inline]
    pub fn prefetch(&self, index: usize) {
        prefetch(&self.segments[index / SEGMENT][index % SEGMENT], 1);
    }

    #[inline]
    pub fn edit<T>(&mut self, index: usize, change: impl FnOnce(&mut Page) -> T) -> T {
        let slot = &mut self.segments[index / SEGMENT][index % SEGMENT];
        let result = change(&mut slot.page);
        let earliest = slot.page.earliest();
        if earliest != slot.earliest {
            slot.earliest = earliest;
            self.repair(index, true);
        }
        result
    }

    pub fn push(&mut self, page: Page) {
        if self.len.is_multiple_of(SEGMENT) {
            self.segments.push(Vec::new());
        }
        self.segments[self.len / SEGMENT].push(Slot { earliest: page.earliest(), page });
        self.len += 1;
        self.resize_levels();
    }

    pub fn pop(&mut self) -> Option<Page> {
        let segment = self.segments.last_mut()?;
        let slot = segment.pop()?;
        if segment.is_empty() {
            self.segments.pop();
        } else {
            give_back(segment);
        }
        self.len -= 1;
        self.resize_levels();
        Some(slot.page)
    }

    fn resize_levels(&mut self) {
        let (mut nodes, mut level) = (self.len, 0);
        while nodes > FAN_OUT {
            nodes = nodes.div_ceil(FAN_OUT);
            if level == self.levels.len() {
                self.levels.push(vec![self.earliest]);
            }
            self.levels[level].resize(nodes, UnixMs::NEVER);
            give_back(&mut self.levels[level]);
            level += 1;
        }
        self.levels.truncate(level);
        self.repair(self.len.saturating_sub(1), false);
    }

    /// Recomputes the ancestors of a page. With `lazily`, stops at the first that stays as it is.
    fn repair(&mut self, mut index: usize, lazily: bool) {
        for level in 0..=self.levels.len() {
            index /= FAN_OUT;
            let node = Node { level: level as u32 + 1, index: index as u32 };
            let least = self.soonest_child(node).0;
            let entry = self.levels.get_mut(level).map_or(&mut self.earliest, |level| &mut level[index]);
            if lazily && *entry == least {
                return;
            }
            *entry = least;
        }
    }

    pub fn root(&self) -> Node {
        Node { level: self.levels.len() as u32 + 1, index: 0 }
    }

    /// The children of a node above the pages, with their earliest deadlines.
    #[inline]
    pub fn children(&self, node: Node) -> impl Iterator<Item = (UnixMs, Node)> {
        let (level, first) = (node.level - 1, node.index as usize * FAN_OUT);
        let span = |first: usize, len: usize| -> Range<usize> { first..len.min(first + FAN_OUT) };
        let (slots, inner): (&[Slot], &[UnixMs]) = match level.checked_sub(1) {
            None => (self.segments.get(first / SEGMENT).map_or(&[], |s| &s[span(first % SEGMENT, s.len())]), &[]),
            Some(below) => {
                let entries = &self.levels[below as usize];
                (&[], &entries[span(first, entries.len())])
            }
        };
        let deadlines = slots.iter().map(|slot| slot.earliest).chain(inner.iter().copied());
        deadlines.enumerate().map(move |(at, earliest)| (earliest, Node { level, index: (first + at) as u32 }))
    }

    /// Of equals, the last: a table whose fields expire together then empties from its end, where it shrinks.
    #[inline]
    fn soonest_child(&self, node: Node) -> (UnixMs, Node) {
        self.children(node).fold((UnixMs::NEVER, node), |best, child| if child.0 <= best.0 { child } else { best })
    }

    /// The page with the earliest deadline. There must be a page.
    pub fn soonest(&self) -> usize {
        (0..self.root().level).fold(self.root(), |node, _| self.soonest_child(node).1).index as usize
    }

    /// Visits the pages under `node` that have a field due.
    pub fn each_due(&self, node: Node, now: UnixMs, visit: &mut impl FnMut(&Page)) {
        for (_, child) in self.children(node).filter(|&(earliest, _)| earliest <= now) {
            match child.level {
                0 => visit(self.get(child.index as usize)),
                _ => self.each_due(child, now, visit),
            }
        }
    }

    /// The memory of the array and the tree.
    pub fn footprint(&self) -> usize {
        let slots: usize = self.segments.iter().map(Vec::capacity).sum();
        let nodes: usize = self.levels.iter().map(Vec::capacity).sum();
        slots * size_of::<Slot>() + nodes * size_of::<UnixMs>() + self.levels.capacity() * size_of::<Vec<UnixMs>>()
    }

    #[cfg(any(test, fuzzing))]
    pub fn validate(&self, node: Node, earliest: UnixMs) {
        if node.level == 0 {
            return assert_eq!(earliest, self.get(node.index as usize).earliest());
        }
        assert_eq!(Some(earliest), self.children(node).map(|child| child.0).min());
        self.children(node).for_each(|(earliest, child)| self.validate(child, earliest));
    }
}

fn give_back<T>(items: &mut Vec<T>) {
    if items.len() * 4 < items.capacity() {
        items.shrink_to(items.len() * 2);
    }
}
