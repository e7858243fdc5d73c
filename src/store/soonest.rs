//! A hash's fields in the order of their deadlines.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter;

use super::pages::Node;
use super::{Field, Hash, Place, UnixMs};

/// Of equal deadlines, a field comes before a node and a lower node before a higher, so ties open one page at a time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pending {
    Field(Place),
    Node(Node),
}

impl Hash {
    /// The fields with a deadline after `now`, soonest first. Each costs the logarithm of the hash's size.
    pub fn soonest(&self, now: UnixMs) -> impl Iterator<Item = Field<'_>> {
        // Most callers want one field, which needs no heap.
        let first = (self.earliest() > now && self.earliest().is_set()).then(|| {
            let page = self.soonest_page();
            Place::new(page, self.page(page).soonest_slot())
        });
        let mut root = Some(match self {
            Self::Small(_) => Node { level: 0, index: 0 },
            Self::Large(table) => table.pages.root(),
        });
        let mut heap = BinaryHeap::new();
        let rest = iter::from_fn(move || {
            loop {
                let node = match root.take() {
                    Some(root) => root,
                    None => match heap.pop()? {
                        Reverse((_, Pending::Field(place))) => return Some(place),
                        Reverse((_, Pending::Node(node))) => node,
                    },
                };
                match self {
                    Self::Large(table) if node.level > 0 => {
                        let timed = table.pages.children(node).filter(|(earliest, _)| earliest.is_set());
                        heap.extend(timed.map(|(earliest, child)| Reverse((earliest, Pending::Node(child)))));
                    }
                    _ => {
                        let page = node.index as usize;
                        let slots = self.page(page).deadlines().enumerate();
                        let live = slots.filter(|&(_, deadline)| deadline > now && deadline.is_set());
                        heap.extend(live.map(|(slot, at)| Reverse((at, Pending::Field(Place::new(page, slot))))));
                    }
                }
            }
        });
        first.into_iter().chain(rest.filter(move |&place| Some(place) != first)).map(|place| self.field(place))
    }
}
