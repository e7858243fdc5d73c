//! Width: every command in every context, and the shapes that the store was not tuned to.

use crate::cases::CASES;
use crate::data::{HALF_YEAR_MS, HOUR_MS, Names, Shape, Ttls, Values};
use crate::expiry::Churn;
use crate::figure::{Target, Unit, Who};
use crate::run::{OPTIONS, Run, best_of_rounds};
use crate::stage::{Context, Loaded};
use crate::step::Reach;

const FIELDS_PER_ROUND: usize = 10_000;

/// What is timed, directly, on the shapes after the first.
const MAIN_CASES: [&str; 5] = ["hget", "hgetall", "hpexpire", "hsetex", "hsetex-new"];

const SHAPES: [Shape; 9] = [
    Shape { sizes: (1, 2000), ..Shape::new("uneven", 1000, 0) },
    Shape { names: Names::Uneven, ..usual("names-1-to-100") },
    Shape { values: Values::SmallIntegers, ..usual("integers") },
    Shape { values: Values::Text(50, 5000), ..Shape::new("values-to-5k", 300, 100) },
    Shape { values: Values::Text(1 << 19, 1 << 20), ..Shape::new("values-to-1m", 5, 20) },
    // Shorter TTLs would run out during the measurement: they are in `churn`.
    Shape { ttls: Ttls::Magnitudes(HOUR_MS / 4, HALF_YEAR_MS), ..usual("minutes-to-months") },
    Shape { ttls: Ttls::Between(HOUR_MS, HOUR_MS), ..usual("equal-ttls") },
    Shape { ttls: Ttls::OneInHundred, ..usual("one-ttl-in-100") },
    Shape { lost_per_kept: 9, ..Shape::new("nine-tenths-lost", 30, 1000) },
];

const fn usual(name: &'static str) -> Shape {
    Shape::new(name, 1000, 100)
}

pub fn measure(run: &mut Run) {
    for (index, shape) in SHAPES.into_iter().enumerate() {
        let mut loaded = Loaded::new(shape, &Who::TRIO);
        run.figure(format!("width/memory/{}", shape.name), Unit::Bytes, Target::None, || loaded.overhead());
        for &case in CASES {
            for (context_name, context) in Context::ALL {
                let main = MAIN_CASES.contains(&case.name) && matches!(context, Context::Direct);
                if index == 0 || main || OPTIONS.exhaustive {
                    // A whole hash costs far less per field than a call does.
                    let fields = FIELDS_PER_ROUND * if matches!(case.reach, Reach::Fields(1)) { 1 } else { 3 };
                    let id = format!("width/{}/{context_name}/{}", case.name, shape.name);
                    run.figure(id, Unit::Ns, Target::None, || loaded.stage().time(case, context, fields));
                }
            }
        }
    }
    churn(run, "steady", Ttls::Between(200, 600));
    churn(run, "ms-to-months", Ttls::Magnitudes(1, HALF_YEAR_MS));
}

fn churn(run: &mut Run, name: &str, ttls: Ttls) {
    let goal = |what, unit| (format!("width/churn/{what}/{name}"), unit, Target::None);
    run.figures([goal("cpu", Unit::Ns), goal("memory", Unit::Bytes)], || {
        let churn = Churn { per_second: 50_000, seconds: 2, ttls };
        let measure = |(): &(), server: usize| {
            let result = churn.run(Who::TRIO[server]);
            [result.cpu_ns_per_field, result.bytes_per_field]
        };
        best_of_rounds(&Who::TRIO, || (), measure)
    });
}
