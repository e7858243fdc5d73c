//! The data sets: every key, name, value and deadline is a function of its position, so any reply can be checked.

use fastrand::Rng;

use crate::harness::now_ms;

pub const HOUR_MS: i64 = 3_600_000;
pub const HALF_YEAR_MS: i64 = 180 * 24 * HOUR_MS;
const TOKEN_BYTES: usize = 14;
const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

#[derive(Clone, Copy)]
pub enum Names {
    /// 14 bytes.
    Tokens,
    /// 1 to 100 bytes, in hashes of at most 128 fields.
    Uneven,
}

#[derive(Clone, Copy)]
pub enum Values {
    /// Random text of a length from the first to the second, even on a logarithmic scale.
    Text(usize, usize),
    SmallIntegers,
}

#[derive(Clone, Copy)]
pub enum Ttls {
    /// Each field its own, from the first to the second, in ms.
    Between(i64, i64),
    /// The same, but even on a logarithmic scale.
    Magnitudes(i64, i64),
    OneInHundred,
}

impl Ttls {
    pub const HOURS: Self = Self::Between(HOUR_MS, 2 * HOUR_MS);

    /// A TTL in ms.
    pub fn draw(self, rng: &mut Rng) -> i64 {
        match self {
            Self::Between(least, most) => rng.i64(least..=most),
            Self::Magnitudes(least, most) => log_uniform(rng, least as f64, most as f64) as i64,
            Self::OneInHundred => Self::HOURS.draw(rng),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    pub hashes: u32,
    /// The least and the most fields of a hash; sizes between are even on a logarithmic scale.
    pub sizes: (u32, u32),
    pub names: Names,
    pub values: Values,
    pub ttls: Ttls,
    /// How many fields are loaded and deleted again for each that stays.
    pub lost_per_kept: u32,
}

impl Shape {
    pub const HUGE: Self = Self::new("1x500k", 1, 500_000);
    pub const LARGE: Self = Self::new("300x1000", 300, 1000);
    pub const MEDIUM: Self = Self::new("3000x100", 3000, 100);
    pub const SMALL: Self = Self::new("30kx10", 30_000, 10);
    pub const TINY: Self = Self::new("100kx3", 100_000, 3);

    /// Names of 14 bytes, values of 16, and TTLs of one to two hours.
    pub const fn new(name: &'static str, hashes: u32, fields: u32) -> Self {
        Self {
            name,
            hashes,
            sizes: (fields, fields),
            names: Names::Tokens,
            values: Values::Text(16, 16),
            ttls: Ttls::HOURS,
            lost_per_kept: 0,
        }
    }

    pub fn typical_field_bytes(&self) -> usize {
        match self.values {
            Values::Text(least, most) => TOKEN_BYTES + (least * most).isqrt(),
            Values::SmallIntegers => TOKEN_BYTES,
        }
    }
}

/// A field's position: its hash, and its number in that hash.
#[derive(Clone, Copy)]
pub struct At {
    pub hash: u32,
    pub field: u32,
}

impl At {
    /// A generator for one property of this field.
    fn rng(self, property: u64) -> Rng {
        let position = (u64::from(self.hash) << 32) | u64::from(self.field);
        Rng::with_seed(Rng::with_seed(position).u64(..) ^ property)
    }
}

/// A shape, with the moment that its TTLs count from.
#[derive(Clone, Copy)]
pub struct Data {
    pub shape: Shape,
    pub epoch_ms: i64,
}

impl Data {
    pub fn new(shape: Shape) -> Self {
        Self { shape, epoch_ms: now_ms() }
    }

    pub fn key(&self, hash: u32) -> String {
        format!("user:{hash:07}")
    }

    pub fn size(&self, hash: u32) -> u32 {
        let (least, most) = self.shape.sizes;
        log_uniform(&mut At { hash, field: 0 }.rng(0), least.into(), most.into()) as u32
    }

    pub fn name(&self, at: At) -> Vec<u8> {
        let mut rng = at.rng(1);
        let mut name = text(TOKEN_BYTES, &mut rng);
        match self.shape.names {
            Names::Tokens => name[..2].copy_from_slice(b"s:"),
            Names::Uneven => {
                name = text(rng.usize(1..=100), &mut rng);
                // Random names as short as one byte would collide.
                name[0] = at.field as u8;
            }
        }
        name
    }

    pub fn value(&self, at: At) -> Vec<u8> {
        let mut rng = at.rng(2);
        match self.shape.values {
            Values::Text(least, most) => text(log_uniform(&mut rng, least as f64, most as f64) as usize, &mut rng),
            Values::SmallIntegers => rng.u32(..1000).to_string().into_bytes(),
        }
    }

    /// In Unix ms.
    pub fn deadline(&self, at: At) -> Option<i64> {
        let timed = !matches!(self.shape.ttls, Ttls::OneInHundred) || at.field.is_multiple_of(100);
        timed.then(|| self.epoch_ms + self.shape.ttls.draw(&mut at.rng(3)))
    }

    pub fn fields_of(&self, hash: u32) -> impl Iterator<Item = At> + use<> {
        (0..self.size(hash)).map(move |field| At { hash, field })
    }

    pub fn fields(&self) -> impl Iterator<Item = At> {
        (0..self.shape.hashes).flat_map(|hash| self.fields_of(hash))
    }

    pub fn field_count(&self) -> usize {
        (0..self.shape.hashes).map(|hash| self.size(hash) as usize).sum()
    }

    /// A field of the same hash that is not in the data set, and differs for each `at`.
    pub fn stranger(&self, at: At) -> At {
        At { field: at.field + self.size(at.hash), ..at }
    }

    /// Up to `count` groups of `width` fields of one hash, in random order; no field comes twice.
    pub fn sample(&self, width: usize, count: usize, rng: &mut Rng) -> Vec<Vec<At>> {
        let mut fields = Vec::new();
        for hash in 0..self.shape.hashes {
            let start = fields.len();
            fields.extend(self.fields_of(hash));
            rng.shuffle(&mut fields[start..]);
            fields.truncate(fields.len() - (fields.len() - start) % width);
        }
        let mut groups = rng.choose_multiple(fields.chunks(width), count);
        rng.shuffle(&mut groups);
        groups.into_iter().map(<[At]>::to_vec).collect()
    }
}

/// Random base-64 text, as tokens are.
pub fn text(length: usize, rng: &mut Rng) -> Vec<u8> {
    let mut text = vec![0; length];
    rng.fill(&mut text);
    for byte in &mut text {
        *byte = ALPHABET[usize::from(*byte % 64)];
    }
    text
}

fn log_uniform(rng: &mut Rng, least: f64, most: f64) -> f64 {
    if least < most { least * (most / least).powf(rng.f64()) } else { least }
}
