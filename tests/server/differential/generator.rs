//! Seeded random commands, and the parts that they are made of.
//!
//! Two servers read the clock at different moments, so no result may depend on it: a deadline is
//! either in the past or hours away, and no two TTLs are near enough for `GT` to find a tie.

use fastrand::Rng;

use crate::harness::Command;

pub type Args = Vec<Vec<u8>>;

/// Makes one well-formed command, as a name and parts to join.
pub type Family = fn(&mut Generator) -> Vec<Args>;

pub const KEYS: [&[u8]; 4] = [b"k", b"other", b"", b"a|b\n\xff"];

/// In Unix milliseconds. Absolute deadlines lie past it and relative ones before it, so that
/// those past it can be compared exactly.
pub const FAR: i64 = 30_000_000_000_000;

pub const MAX_DEADLINE: i64 = (1 << 46) - 1;
const TTL_SPACING_MS: i64 = 10_000_000;
/// A prime, so that stepping through the TTLs repeats none.
const TTL_COUNT: i64 = 1_000_003;

/// Enough for a hash of many pages.
const NUMBERED_FIELDS: usize = 600;
const ODD_FIELDS: [&[u8]; 10] = [b"a", b"A", b"b", b"", b"7", b"FIELDS", b"a\0b", b"\xff\r\n", b"1:x,|", &[b'n'; 300]];

const JUNK: &str = "FIELDS NX XX GT LT EX PX EXAT PXAT PERSIST KEEPTTL FNX FXX WITHVALUES COUNT
    MATCH x '' 0 1 2 3 -1 1.5 +1 01 '1 ' 2147483647 2147483648 70368744177664
    9223372036854775807 9223372036854775808 -9223372036854775808";

pub struct Generator {
    pub rng: Rng,
    ttl_number: i64,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator { rng: Rng::with_seed(seed), ttl_number: 1 }
    }

    /// A command of one of the families. One in five has been damaged.
    pub fn command(&mut self, families: &[Family]) -> Args {
        let command = self.pick(families)(self).concat();
        if self.one_in(5) {
            let damaged = self.damage(command.clone());
            let same_ttls = ttls(&damaged).all(|ttl| ttls(&command).any(|given| given == ttl));
            // It is the host that judges a plain hash's cursor and a key's past deadline, and hosts differ.
            let hosts_differ = matches!(&command[0].to_ascii_uppercase()[..], b"HSCAN" | b"PEXPIREAT");
            if same_ttls && (!hosts_differ || damaged.get(2) == command.get(2)) {
                return damaged;
            }
        }
        command
    }

    /// Drops, adds, replaces, repeats or swaps arguments after the key.
    fn damage(&mut self, mut command: Args) -> Args {
        for _ in 0..self.rng.usize(1..=2) {
            let junk = self.one_of(JUNK).remove(0);
            if command.len() <= 2 {
                command.push(junk);
                continue;
            }
            let [at, other] = [(); 2].map(|()| self.rng.usize(2..command.len()));
            match self.rng.u8(..7) {
                0 => drop(command.remove(at)),
                1 => command.insert(at, junk),
                2 => command[at] = junk,
                3 => command.push(junk),
                4 => command.extend_from_within(at..),
                5 => command.swap(at, other),
                _ => command.truncate(at),
            }
        }
        command
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// One word of a line, as it is.
    pub fn one_of(&mut self, words: &str) -> Args {
        vec![self.pick(&words.args())]
    }

    /// One word of a line, at times in mixed letter case.
    pub fn keyword(&mut self, words: &str) -> Args {
        let mut word = self.one_of(words);
        if self.one_in(3) {
            let letters = word[0].iter_mut().filter(|_| self.rng.bool());
            letters.for_each(u8::make_ascii_lowercase);
        }
        word
    }

    /// The parts joined, or half of the time nothing.
    pub fn maybe(&mut self, parts: impl FnOnce(&mut Generator) -> Vec<Args>) -> Args {
        match self.rng.bool() {
            true => parts(self).concat(),
            false => Args::new(),
        }
    }

    /// [`Self::keyword`], or half of the time nothing.
    pub fn flag(&mut self, words: &str) -> Args {
        self.maybe(|g| vec![g.keyword(words)])
    }

    pub fn any_order(&mut self, mut parts: Vec<Args>) -> Args {
        self.rng.shuffle(&mut parts);
        parts.concat()
    }

    pub fn key(&mut self) -> Args {
        vec![self.pick(&KEYS).to_vec()]
    }

    pub fn field(&mut self) -> Args {
        match self.one_in(8) {
            true => vec![numbered_field(self.rng.usize(..NUMBERED_FIELDS))],
            false => vec![self.pick(&ODD_FIELDS).to_vec()],
        }
    }

    /// Mostly a few, with repeats. At times hundreds, which split or merge pages.
    pub fn fields(&mut self) -> Args {
        match self.rng.u8(..40) {
            0 => every_field(),
            1 | 2 => {
                let first = self.rng.usize(..NUMBERED_FIELDS);
                let last = self.rng.usize(first..NUMBERED_FIELDS);
                (first..=last).map(numbered_field).collect()
            }
            3 | 4 => ODD_FIELDS.args(),
            _ => (0..self.rng.u8(1..5)).flat_map(|_| self.field()).collect(),
        }
    }

    pub fn value(&mut self) -> Args {
        match self.rng.u8(..40) {
            0 => vec![vec![b'v'; self.rng.usize(60..3000)]],
            1..8 => vec![(0..self.rng.u8(..9)).map(|_| self.rng.u8(..)).collect()],
            8..14 => self.one_of("1.5 -0 007 ' 1' 1e3 9223372036854775807 -9223372036854775808"),
            _ => number(self.rng.i64(-20..200)),
        }
    }

    /// [`Self::fields`], each with a value.
    pub fn pairs(&mut self) -> Args {
        let fields = self.fields().into_iter();
        let pairs = fields.flat_map(|field| [field, self.value().remove(0)]);
        pairs.collect()
    }

    /// `FIELDS n field…`
    pub fn field_block(&mut self) -> Args {
        let fields = self.fields();
        [self.keyword("FIELDS"), number(fields.len()), fields].concat()
    }

    /// `FIELDS n field value…`
    pub fn pair_block(&mut self) -> Args {
        let pairs = self.pairs();
        [self.keyword("FIELDS"), number(pairs.len() / 2), pairs].concat()
    }

    /// One of four words, which take seconds, milliseconds, Unix seconds and Unix milliseconds,
    /// and a time for it.
    pub fn timed(&mut self, words: [&str; 4]) -> [Args; 2] {
        let form = self.rng.usize(..4);
        let ms = match form {
            _ if self.one_in(6) => 0,
            0 | 1 => self.fresh_ttl(),
            _ => self.deadline(),
        };
        let time = ms / [1000, 1, 1000, 1][form];
        [self.keyword(words[form]), number(time)]
    }

    /// `EX s`, `PX ms`, `EXAT s` or `PXAT ms`, or else `instead`.
    pub fn expiry_or(&mut self, instead: &str) -> Args {
        self.maybe(|g| match g.one_in(4) {
            true => vec![g.keyword(instead)],
            false => g.timed(["EX", "PX", "EXAT", "PXAT"]).into(),
        })
    }

    fn fresh_ttl(&mut self) -> i64 {
        self.ttl_number = (self.ttl_number + 618_034) % TTL_COUNT;
        (self.ttl_number + 1) * TTL_SPACING_MS
    }

    /// Often equal to an earlier one, and otherwise apart from it by any number of bytes.
    fn deadline(&mut self) -> i64 {
        match self.rng.u8(..12) {
            0 => 1_000_000,
            1 => MAX_DEADLINE,
            2..7 => FAR + self.pick(&[0, 1, 999, 1000]),
            _ => FAR + (1 << self.rng.u8(..44)),
        }
    }
}

pub fn number(n: impl ToString) -> Args {
    vec![n.to_string().into()]
}

/// Every name that [`Generator::field`] can give.
pub fn every_field() -> Args {
    let numbered = (0..NUMBERED_FIELDS).map(numbered_field);
    numbered.chain(ODD_FIELDS.args()).collect()
}

fn numbered_field(n: usize) -> Vec<u8> {
    format!("f{n}").into()
}

/// Each positive number that a server may take for a TTL, with the word that gives it its unit.
fn ttls(command: &Args) -> impl Iterator<Item = (Vec<u8>, i64)> {
    (2..command.len()).filter_map(|at| {
        let unit = command[if at == 2 { 0 } else { at - 1 }].to_ascii_uppercase();
        let ttl = str::from_utf8(&command[at]).ok()?.parse().ok()?;
        let relative = matches!(&unit[..], b"EX" | b"PX") || unit.ends_with(b"EXPIRE");
        (relative && ttl > 0).then_some((unit, ttl))
    })
}
