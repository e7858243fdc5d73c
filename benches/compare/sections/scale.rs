//! Ten times the size: the cost per field there, and how much it has grown.

use super::table::{on_loaded, unit_of};
use crate::data::Shape;
use crate::figure::{Target, Unit, Who};
use crate::run::{Run, Values};
use crate::stage::Loaded;

/// The growth that still counts as level: a larger data set misses the caches more on any server.
const LEVEL: Target = Target::AtMost(1.25);

pub fn measure(run: &mut Run) {
    let pairs = [(Shape::HUGE, Shape::new("1x5m", 1, 5_000_000)), (Shape::MEDIUM, Shape::new("30kx100", 30_000, 100))];
    for (usual, tenfold) in pairs {
        let [mut small, mut large] = [usual, tenfold].map(|shape| Loaded::new(shape, &Who::TRIO));
        for name in ["memory", "hget", "hpexpire", "hpexpire-20"] {
            let id = format!("scale/{name}/{}", tenfold.name);
            let goals = [(id.clone(), unit_of(name), Target::None), (id + "/growth", Unit::Factor, LEVEL)];
            run.figures(goals, || {
                let (before, after) = (on_loaded(&mut small, name), on_loaded(&mut large, name));
                let growth = growth(&before, &after);
                [after, growth]
            });
        }
    }
}

pub fn growth(before: &Values, after: &Values) -> Values {
    before.iter().zip(after).map(|(&(who, before), &(_, after))| (who, after / before)).collect()
}
