//! The sections of the benchmark, in the order in which they run.

mod apps;
mod extras;
mod floor;
mod scale;
mod table;
mod width;
mod worst;

use crate::run::Run;

#[derive(Clone, Copy)]
pub struct Section {
    /// The first part of its figures' ids, and the name of its region in the manual.
    pub name: &'static str,
    pub measure: fn(&mut Run),
    /// Whether the manual lists its figures by ratio.
    pub worst_first: bool,
}

pub const SECTIONS: [Section; 7] = [
    Section {
        name: "table",
        measure: table::measure,
        worst_first: false,
    },
    Section {
        name: "floor",
        measure: floor::measure,
        worst_first: false,
    },
    Section {
        name: "width",
        measure: width::measure,
        worst_first: true,
    },
    Section {
        name: "scale",
        measure: scale::measure,
        worst_first: false,
    },
    Section {
        name: "worst",
        measure: worst::measure,
        worst_first: false,
    },
    Section {
        name: "apps",
        measure: apps::measure,
        worst_first: false,
    },
    Section {
        name: "extras",
        measure: extras::measure,
        worst_first: false,
    },
];

/// How many fields the calls of one round name, where a figure has a target.
const FIELDS_PER_ROUND: usize = 60_000;
