//! One measured figure: each server's value, the ratio, and the verdict.

/// A server under measurement.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Who {
    /// Redis 7.2 with the module.
    Module,
    /// Redis 7.2 with the module that has no store.
    Floor,
    /// Redis 7.2 alone.
    Bare,
    Redis,
    Valkey,
}

impl Who {
    pub const ALL: [Self; 5] = [Self::Module, Self::Floor, Self::Bare, Self::Redis, Self::Valkey];
    /// The module and both peers.
    pub const TRIO: [Self; 3] = [Self::Module, Self::Redis, Self::Valkey];

    pub fn name(self) -> &'static str {
        match self {
            Self::Module => "hfe",
            Self::Floor => "floor",
            Self::Bare => "Redis 7.2",
            Self::Redis => "Redis 8.8",
            Self::Valkey => "Valkey 9.1",
        }
    }
}

/// What a figure counts. Less is better, except for the rates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Ns,
    Ms,
    Fields,
    PercentOfCore,
    Factor,
    PerSecond,
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Ns => "ns",
            Self::Ms => "ms",
            Self::Fields => "fields",
            Self::PercentOfCore => "% CPU",
            Self::Factor => "times",
            Self::PerSecond => "per s",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    /// The module is at least this many times as good as its best rival.
    Ratio(f64),
    /// The module's own value is at most this.
    AtMost(f64),
    /// The module's own value is at least this.
    AtLeast(f64),
    None,
}

pub struct Figure {
    /// Slash-separated; the first part is the section.
    pub id: String,
    pub unit: Unit,
    pub target: Target,
    pub values: Vec<(Who, f64)>,
}

impl Figure {
    pub fn value(&self, who: Who) -> Option<f64> {
        self.values.iter().find(|(of, _)| *of == who).map(|&(_, value)| value)
    }

    /// How many times as good as its best rival the module is.
    pub fn ratio(&self) -> Option<f64> {
        let ours = self.value(Who::Module)?;
        let rivals = [Who::Bare, Who::Redis, Who::Valkey].into_iter().filter_map(|who| self.value(who));
        // A server that stores integers as such can need less than their text: no ratio describes that.
        let ratio = |good: f64, bad: f64| (good > 0.0 && bad > 0.0).then(|| good / bad);
        match self.unit {
            Unit::PerSecond => ratio(ours, rivals.reduce(f64::max)?),
            _ => ratio(rivals.reduce(f64::min)?, ours),
        }
    }

    /// Whether the target is met, if there is one.
    pub fn met(&self) -> Option<bool> {
        match self.target {
            Target::Ratio(least) => Some(self.ratio().is_some_and(|ratio| ratio >= least)),
            Target::AtMost(most) => Some(self.value(Who::Module)? <= most),
            Target::AtLeast(least) => Some(self.value(Who::Module)? >= least),
            Target::None => None,
        }
    }

    /// The ratio, the target and the verdict, as they are printed.
    pub fn verdict(&self) -> [String; 3] {
        let ratio = self.ratio().map(times).unwrap_or_default();
        let target = match self.target {
            Target::Ratio(least) => format!("{least}×"),
            Target::AtMost(most) => format!("≤ {most}"),
            Target::AtLeast(least) => format!("≥ {least}"),
            Target::None => String::new(),
        };
        let met = self.met().map_or("", |met| if met { "met" } else { "MISSED" });
        [ratio, target, met.to_owned()]
    }
}

/// A ratio, rounded down so that a near miss never reads as its target.
pub fn times(ratio: f64) -> String {
    format!("{:.2}×", (ratio * 100.0).floor() / 100.0)
}

/// A value with about three significant digits.
pub fn number(value: f64) -> String {
    let decimals = match value.abs() {
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}
