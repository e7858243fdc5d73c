//! The sections of the benchmark, in the order in which they run.

mod apps;
mod extras;
mod floor;
mod scale;
mod table;
mod width;
mod worst;

use crate::figure::Figure;
use crate::report::{sort_by_kind, sort_worst_first};
use crate::run::Run;

#[derive(Clone, Copy)]
pub struct Section {
    /// The first part of its figures' ids, and the name of its region in the manual.
    pub name: &'static str,
    pub measure: fn(&mut Run),
    /// Puts its figures in the manual's order.
    pub order: fn(&mut [&Figure]),
}

pub const SECTIONS: [Section; 7] = [
    Section { name: "table", measure: table::measure, order: sort_by_kind },
    Section { name: "floor", measure: floor::measure, order: |_| {} },
    Section { name: "width", measure: width::measure, order: sort_worst_first },
    Section { name: "scale", measure: scale::measure, order: |_| {} },
    Section { name: "worst", measure: worst::measure, order: |_| {} },
    Section { name: "apps", measure: apps::measure, order: |_| {} },
    Section { name: "extras", measure: extras::measure, order: |_| {} },
];

/// How many fields the calls of one round name, where a figure has a target.
const FIELDS_PER_ROUND: usize = 60_000;
