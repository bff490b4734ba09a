//! A sum of floats that is kept without rounding, so that a term can be taken out again.

use smallvec::SmallVec;

/// How many exponents share a bin.
const BIN_WIDTH: u32 = 32;
/// Added to exponents, so that everyday numbers, from 2^-15 to 2^17, fall in one bin.
const SHIFT: u32 = 16;
/// The unit of bin 0 is two to this power.
const LOWEST_POWER: i32 = -1075 - SHIFT as i32;
const FRACTION_BITS: u32 = 52;

// These bins count their terms. They come after all those of finite numbers.
const INFINITIES: u8 = 253;
const NEGATIVE_INFINITIES: u8 = 254;
const NANS: u8 = 255;

/// The terms of about one size, added up as integers.
#[derive(Clone, Copy)]
struct Bin {
    number: u8,
    /// A term has at most 84 bits, and there are fewer than 2^32, so this cannot overflow.
    total: i128,
}

impl Bin {
    /// The bin that holds only this term.
    #[inline]
    fn of(term: f64) -> Self {
        let counted_in = |number| Self { number, total: 1 };
        if term.is_nan() {
            return counted_in(NANS);
        }
        if term.is_infinite() {
            return counted_in(if term > 0.0 { INFINITIES } else { NEGATIVE_INFINITIES });
        }
        let bits = term.abs().to_bits();
        let fraction = bits & ((1 << FRACTION_BITS) - 1);
        let (exponent, significand) = match (bits >> FRACTION_BITS) as u32 {
            0 => (1, fraction),
            exponent => (exponent, fraction | (1 << FRACTION_BITS)),
        };
        let position = exponent + SHIFT;
        let size = i128::from(significand) << (position % BIN_WIDTH);
        Self { number: (position / BIN_WIDTH) as u8, total: if term < 0.0 { -size } else { size } }
    }
}

#[derive(Clone, Default)]
pub struct ExactSum {
    /// Ascending, and only those whose total is not zero.
    bins: SmallVec<[Bin; 1]>,
}

impl ExactSum {
    #[inline]
    pub fn add(&mut self, term: f64) {
        self.merge(Bin::of(term));
    }

    /// Takes out a term that was added.
    #[inline]
    pub fn remove(&mut self, term: f64) {
        let Bin { number, total } = Bin::of(term);
        self.merge(Bin { number, total: -total });
    }

    #[inline]
    fn merge(&mut self, more: Bin) {
        if more.total == 0 {
            return;
        }
        match self.bins.binary_search_by_key(&more.number, |bin| bin.number) {
            Ok(at) => {
                self.bins[at].total += more.total;
                if self.bins[at].total == 0 {
                    self.bins.remove(at);
                }
            }
            Err(at) => self.bins.insert(at, more),
        }
    }

    /// The float nearest to the sum, with ties to even. It is infinite if the sum is too large.
    pub fn rounded(&self) -> f64 {
        match &self.bins[..] {
            [] => 0.0,
            [.., Bin { number: NANS, .. }] | [.., Bin { number: INFINITIES, .. }, _] => f64::NAN,
            [.., Bin { number: INFINITIES, .. }] => f64::INFINITY,
            [.., Bin { number: NEGATIVE_INFINITIES, .. }] => f64::NEG_INFINITY,
            [only] => scaled(only.total as f64, only.number.into()),
            bins => match magnitude(bins, 1) {
                Some(sum) => sum,
                None => -magnitude(bins, -1).expect("the sum is negative"),
            },
        }
    }
}

/// The sum of some bins times `sign`, rounded, or `None` if that is negative.
fn magnitude(bins: &[Bin], sign: i128) -> Option<f64> {
    const DIGITS_IN_A_TOTAL: usize = 4;
    let lowest = usize::from(bins[0].number);
    let highest = usize::from(bins[bins.len() - 1].number);

    // The sum in base 2^32, from its lowest digit up.
    let mut digits: SmallVec<[u32; 16]> = SmallVec::new();
    let mut rest = bins.iter().peekable();
    let mut carry = 0i128;
    for number in lowest..highest + DIGITS_IN_A_TOTAL {
        if let Some(bin) = rest.next_if(|bin| usize::from(bin.number) == number) {
            carry += sign * bin.total;
        }
        digits.push(carry as u32);
        carry >>= BIN_WIDTH;
    }
    if carry < 0 {
        return None;
    }

    // Three digits hold more bits than a float, so those below can only break a tie.
    let end = digits.iter().rposition(|digit| *digit != 0).map_or(0, |top| top + 1);
    let (below, leading) = digits[..end].split_at(end.saturating_sub(3));
    let leading = leading.iter().rfold(0, |high, digit| (high << BIN_WIDTH) | u128::from(*digit));
    let tie_breaker = u128::from(below.iter().any(|digit| *digit != 0));
    Some(scaled((leading | tie_breaker) as f64, lowest + below.len()))
}

/// So many units of a bin. No digit is lost, since a sum of floats is a multiple of the least one.
fn scaled(units: f64, bin: usize) -> f64 {
    let two_to_the = |power: i32| f64::from_bits(((1023 + power) as u64) << FRACTION_BITS);
    let power = LOWEST_POWER + bin as i32 * BIN_WIDTH as i32;
    // The whole factor may be beyond the range of a float.
    units * two_to_the(power / 2) * two_to_the(power - power / 2)
}
