//! What was asked for, and the figures measured so far.

use std::sync::LazyLock;

use crate::figure::{Figure, Target, Unit, Who};
use crate::report;

pub static OPTIONS: LazyLock<Options> = LazyLock::new(|| {
    Options::parse(std::env::args().skip(1)).unwrap_or_else(|| {
        eprintln!("usage: make bench [ONLY='filter …'] [ROUNDS=n] [PERF='record …'] [EXHAUSTIVE=1] [WRITE=1]");
        std::process::exit(2)
    })
});

#[derive(Default)]
pub struct Options {
    filters: Vec<String>,
    rounds: usize,
    /// The arguments of `perf`, which is attached to the module's server.
    pub perf: Option<String>,
    /// Whether every command is timed on every untuned shape.
    pub exhaustive: bool,
    /// Whether the results go into the manual.
    pub write: bool,
}

impl Options {
    fn parse(mut arguments: impl Iterator<Item = String>) -> Option<Self> {
        let mut options = Self { rounds: 3, ..Self::default() };
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--bench" => {}
                "--exhaustive" => options.exhaustive = true,
                "--write" => options.write = true,
                "--perf" => options.perf = Some(arguments.next()?),
                "--rounds" => options.rounds = arguments.next()?.parse().ok().filter(|&rounds| rounds > 0)?,
                unknown if unknown.starts_with('-') => return None,
                filters => options.filters.extend(filters.split(',').map(str::to_lowercase)),
            }
        }
        Some(options)
    }

    pub fn picks_only(&self, names: &[&str]) -> bool {
        self.filters.iter().all(|filter| names.contains(&filter.as_str()))
    }
}

/// Whether some filter names only parts that this id has.
pub fn wanted(id: &str) -> bool {
    let picks = |filter: &String| filter.split('/').all(|word| id.split('/').any(|part| part == word));
    OPTIONS.filters.is_empty() || OPTIONS.filters.iter().any(picks)
}

/// Each server's value of one figure.
pub type Values = Vec<(Who, f64)>;

/// A figure yet to be measured: its id, unit and target.
pub type Goal = (String, Unit, Target);

#[derive(Default)]
pub struct Run {
    pub figures: Vec<Figure>,
}

impl Run {
    /// Measures one figure, if it is wanted.
    pub fn figure(&mut self, id: String, unit: Unit, target: Target, measure: impl FnOnce() -> Values) {
        self.figures([(id, unit, target)], || [measure()]);
    }

    /// Measures figures that come from one experiment, if any of them is wanted.
    pub fn figures<const N: usize>(&mut self, goals: [Goal; N], measure: impl FnOnce() -> [Values; N]) {
        if !goals.iter().any(|(id, ..)| wanted(id)) {
            return;
        }
        for ((id, unit, target), values) in goals.into_iter().zip(measure()) {
            let figure = Figure { id, unit, target, values };
            report::print(&figure);
            self.figures.push(figure);
        }
    }
}

/// Each server's least value of each of `N` figures over the rounds.
///
/// In a round every server gets the same work, one after the other, and a different one goes first
/// each time, so that the machine's noise hits all alike.
pub fn best_of_rounds<Work, const N: usize>(
    servers: &[Who],
    mut prepare: impl FnMut() -> Work,
    mut measure: impl FnMut(&Work, usize) -> [f64; N],
) -> [Values; N] {
    let mut best: [Values; N] = std::array::from_fn(|_| servers.iter().map(|&who| (who, f64::INFINITY)).collect());
    for round in 0..OPTIONS.rounds {
        let work = prepare();
        for turn in 0..servers.len() {
            let server = (round + turn) % servers.len();
            for (values, value) in best.iter_mut().zip(measure(&work, server)) {
                values[server].1 = values[server].1.min(value);
            }
        }
    }
    best
}

/// The sample that this share of the samples does not exceed.
pub fn quantile(samples: &mut [f64], share: f64) -> f64 {
    let rank = ((samples.len() as f64 * share).ceil() as usize).max(1) - 1;
    *samples.select_nth_unstable_by(rank, f64::total_cmp).1
}
