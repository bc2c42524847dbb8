//! A few sums over floating-point data, from which the distance between two arrays can be estimated.
//!
//! This is a count sketch. Its arithmetic is in integers. So nothing is
//! rounded away in a long array, and the program's floating-point flags and traps are never touched.

/// How the numbers are stored. A complex number is two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFormat {
    Single,
    Double,
    /// The 80 bits of x86, in 16 bytes.
    Extended,
}

/// `docs/trace-format.md` defines each field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FloatSums {
    pub format: FloatFormat,
    pub(crate) count: u64,
    /// Every finite number is below two to this power.
    pub(crate) exponent: i32,
    /// Each number goes into one of these, with a sign and a weight that depend only on its position.
    pub(crate) sums: [i128; 4],
    pub(crate) squares: u64,
    /// A digest of where the NaNs and infinities are.
    pub(crate) non_finite: u64,
}

/// The sums count in units of 2^(exponent - `SUM_BITS`), and the squared numbers in units of 2^(exponent - `NORM_BITS`).
const SUM_BITS: u32 = 92;
const NORM_BITS: u32 = 16;
/// Weights lie between this and twice as much. They vary so that two equal differences cannot cancel.
const LEAST_WEIGHT: u64 = 1 << 15;
/// Below that of any number.
const LEAST_EXPONENT: i32 = -20_000;

impl FloatFormat {
    /// The relative spacing of its numbers.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON.into(),
            Self::Double => f64::EPSILON,
            Self::Extended => f64::EPSILON / 2048.0,
        }
    }
}

impl FloatSums {
    pub fn new(format: FloatFormat) -> Self {
        Self { format, count: 0, exponent: LEAST_EXPONENT, sums: [0; 4], squares: 0, non_finite: 0 }
    }

    /// Takes in the whole numbers that `bytes` holds.
    pub fn extend(&mut self, bytes: &[u8]) {
        match self.format {
            FloatFormat::Single => self.add_all::<4, 8, 23, 23>(bytes),
            FloatFormat::Double => self.add_all::<8, 11, 52, 52>(bytes),
            FloatFormat::Extended => self.add_all::<16, 15, 63, 64>(bytes),
        }
    }

    /// From its lowest bit, a number has its fraction, then at `POWER_AT` its biased exponent, and then its sign.
    fn add_all<const BYTES: usize, const POWER_BITS: u32, const FRACTION_BITS: u32, const POWER_AT: u32>(
        &mut self,
        bytes: &[u8],
    ) {
        let highest_power = (1 << POWER_BITS) - 1;
        for number in bytes.as_chunks::<BYTES>().0 {
            let mut padded = [0; 16];
            padded[..BYTES].copy_from_slice(number);
            let bits = u128::from_le_bytes(padded);
            let (fraction, power) =
                (bits as u64 & ((1 << FRACTION_BITS) - 1), (bits >> POWER_AT) as i32 & highest_power);
            let is_negative = (bits >> (POWER_AT + POWER_BITS)) & 1 == 1;
            self.count += 1;
            let random = scramble(self.count);
            if power == highest_power {
                let kind = if fraction == 0 { u64::from(is_negative) } else { 2 };
                self.non_finite = self.non_finite.wrapping_add(scramble(random ^ kind));
            } else if power > 0 {
                let significand = (fraction | 1 << FRACTION_BITS) << (63 - FRACTION_BITS);
                self.add(is_negative, significand, power - highest_power / 2 + 1, random);
            } else if fraction > 0 {
                let spare = fraction.leading_zeros();
                self.add(
                    is_negative,
                    fraction << spare,
                    65 - highest_power / 2 - (FRACTION_BITS + spare) as i32,
                    random,
                );
            }
        }
    }

    /// Adds `significand` * 2^(`exponent` - 64).
    #[inline(always)]
    fn add(&mut self, is_negative: bool, significand: u64, exponent: i32, random: u64) {
        if exponent > self.exponent {
            self.raise_exponent(exponent);
        }
        let below = (self.exponent - exponent) as u32;
        // The weight takes as much of the shift as it can, which spares a slow one of 128 bits.
        let left = (SUM_BITS - 64).saturating_sub(below);
        let weight = ((LEAST_WEIGHT | (random % LEAST_WEIGHT)) << left) as i64;
        // A branch on a random sign would be mispredicted every other time.
        let weight = weight * (1 - 2 * ((random >> 61 ^ u64::from(is_negative)) & 1) as i64);
        let term = i128::from(significand.unbounded_shr(below + left - (SUM_BITS - 64))) * i128::from(weight);
        let sum = &mut self.sums[(random >> 62) as usize];
        *sum = sum.wrapping_add(term);
        self.squares = self.squares.saturating_add((significand >> (64 - NORM_BITS) >> below.min(NORM_BITS)).pow(2));
    }

    #[cold]
    fn raise_exponent(&mut self, exponent: i32) {
        let rise = exponent.abs_diff(self.exponent).min(127);
        self.sums = self.sums.map(|sum| sum >> rise);
        self.squares = self.squares.unbounded_shr(2 * rise);
        self.exponent = exponent;
    }

    /// An estimate of |a - b| / max(|a|, |b|) in the Euclidean norm. It is infinite if the arrays differ in their
    /// NaNs or infinities, and `None` if they differ in length or format.
    pub fn relative_difference(&self, other: &Self) -> Option<f64> {
        if (self.format, self.count) != (other.format, other.count) {
            return None;
        }
        if self.non_finite != other.non_finite {
            return Some(f64::INFINITY);
        }
        let mut both = [self.clone(), other.clone()];
        both.iter_mut().for_each(|it| it.raise_exponent(self.exponent.max(other.exponent)));
        let [a, b] = both;
        let squares: f64 = a.sums.iter().zip(b.sums).map(|(a, b)| (a.wrapping_sub(b) as f64).powi(2)).sum();
        let mean_squared_weight = (LEAST_WEIGHT as f64).powi(2) * 7.0 / 3.0;
        let ratio = squares / mean_squared_weight / a.squares.max(b.squares).max(1) as f64;
        Some((ratio.sqrt() / 2_f64.powi((SUM_BITS - NORM_BITS) as i32)).min(2.0))
    }
}

/// The output of SplitMix64 at this step.
#[inline(always)]
fn scramble(step: u64) -> u64 {
    let word = step.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}
