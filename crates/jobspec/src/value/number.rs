//! HCL's numbers: binary floating point with 512 bits, so that `0.1 + 0.2` prints as `0.3`.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, BigUint, Sign};

use super::Decimal;
use crate::problem::{Problem, Result, quoted};

const PRECISION: u64 = 512;

/// Numbers stay within about 1e-1000 to 1e1000.
const MAX_DIGITS: usize = 1000;
const MAX_BITS: u64 = 3322;

/// `mantissa * 2^exponent`, where the mantissa is odd, or both are zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Number {
    mantissa: BigInt,
    exponent: i64,
}

fn out_of_range() -> Problem {
    Problem::new("this number is out of range")
}

fn power(base: u8, exponent: u64) -> BigInt {
    BigInt::from(base).pow(u32::try_from(exponent).unwrap_or(u32::MAX))
}

impl Number {
    /// Rounds to the nearest number, and from halfway to an even one.
    fn rounded(mantissa: BigInt, mut exponent: i64) -> Self {
        let (sign, mut bits) = mantissa.into_parts();
        let excess = bits.bits().saturating_sub(PRECISION);
        if excess > 0 {
            let halfway = bits.trailing_zeros() == Some(excess - 1);
            let up = bits.bit(excess - 1) && (!halfway || bits.bit(excess));
            bits = (bits >> excess) + BigUint::from(up);
            exponent += excess.cast_signed();
        }
        let Some(zeros) = bits.trailing_zeros() else { return Self::default() };
        let mantissa = BigInt::from_biguint(sign, bits >> zeros);
        Self { mantissa, exponent: exponent + zeros.cast_signed() }
    }

    fn ratio(dividend: &BigInt, divisor: &BigInt, exponent: i64) -> Self {
        let shift = (PRECISION + 2 + divisor.bits()).saturating_sub(dividend.bits());
        let scaled = dividend.magnitude() << shift;
        // One more bit remembers a remainder, which decides what looks like a tie.
        let inexact = &scaled % divisor.magnitude() != BigUint::ZERO;
        let bits = ((scaled / divisor.magnitude()) << 1) + BigUint::from(inexact);
        let mantissa = BigInt::from_biguint(dividend.sign() * divisor.sign(), bits);
        Self::rounded(mantissa, exponent - shift.cast_signed() - 1)
    }

    fn in_range(self) -> Result<Self> {
        let magnitude = self.mantissa.bits().cast_signed() + self.exponent;
        if magnitude.unsigned_abs() > MAX_BITS { Err(out_of_range()) } else { Ok(self) }
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        if let Ok(small) = text.parse::<i64>() {
            return Ok(small.into());
        }
        let invalid = || Problem::new(format!("{} is not a number", quoted(text)));
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i32 = exponent.parse().map_err(|_| invalid())?;
        let unsigned = digits.strip_prefix(['+', '-']).unwrap_or(digits);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
            return Err(invalid());
        }
        if digits.len() > 2 * MAX_DIGITS || exponent.unsigned_abs() as usize > MAX_DIGITS {
            return Err(out_of_range());
        }
        let mantissa: BigInt = [whole, fraction].concat().parse().map_err(|_| invalid())?;
        let mantissa = if digits.starts_with('-') { -mantissa } else { mantissa };
        let scale = i64::from(exponent) - (fraction.len() as u64).cast_signed();
        Self::scaled(mantissa, scale).in_range()
    }

    /// `mantissa * 10^scale`.
    fn scaled(mantissa: BigInt, scale: i64) -> Self {
        let factor = power(10, scale.unsigned_abs());
        if scale < 0 {
            Self::ratio(&mantissa, &factor, 0)
        } else {
            Self::rounded(mantissa * factor, 0)
        }
    }

    pub(crate) fn from_integer(integer: BigInt) -> Result<Self> {
        Self::rounded(integer, 0).in_range()
    }

    pub(crate) fn from_f64(float: f64) -> Result<Self> {
        Self::parse(&float.to_string()).map_err(|_| Problem::new("the result is not a number"))
    }

    pub(crate) fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    pub(crate) fn to_integer(&self) -> Option<BigInt> {
        (self.exponent >= 0).then(|| &self.mantissa << self.exponent)
    }

    pub(crate) fn to_i64(&self) -> Option<i64> {
        i64::try_from(self.to_integer()?).ok()
    }

    /// Whether it is cheap to compute with and to print.
    pub(crate) fn is_small(&self) -> bool {
        (0..64).contains(&self.exponent) && self.mantissa.bits() < 64
    }

    pub(crate) fn is_negative(&self) -> bool {
        self.mantissa.sign() == Sign::Minus
    }

    pub(crate) fn negated(&self) -> Self {
        Self { mantissa: -&self.mantissa, exponent: self.exponent }
    }

    pub(crate) fn floor(&self) -> Self {
        if self.exponent >= 0 {
            self.clone()
        } else {
            Self::rounded(&self.mantissa >> -self.exponent, 0)
        }
    }

    /// Both mantissas over one exponent.
    fn aligned(&self, other: &Self) -> (BigInt, BigInt, i64) {
        let exponent = self.exponent.min(other.exponent);
        let shifted = |number: &Self| &number.mantissa << (number.exponent - exponent);
        (shifted(self), shifted(other), exponent)
    }

    pub(crate) fn plus(&self, other: &Self) -> Result<Self> {
        let (left, right, exponent) = self.aligned(other);
        Self::rounded(left + right, exponent).in_range()
    }

    pub(crate) fn times(&self, other: &Self) -> Result<Self> {
        Self::rounded(&self.mantissa * &other.mantissa, self.exponent + other.exponent).in_range()
    }

    pub(crate) fn divided_by(&self, other: &Self) -> Result<Self> {
        if other.mantissa == BigInt::ZERO {
            return Err(Problem::new("this divides by zero"));
        }
        Self::ratio(&self.mantissa, &other.mantissa, self.exponent - other.exponent).in_range()
    }

    /// Has the sign of `self`. As in Nomad, the remainder by zero is the number itself.
    pub(crate) fn remainder(&self, other: &Self) -> Result<Self> {
        if other.mantissa == BigInt::ZERO {
            return Ok(self.clone());
        }
        let quotient = self.divided_by(other)?;
        let whole = if quotient.is_negative() {
            quotient.negated().floor().negated()
        } else {
            quotient.floor()
        };
        self.plus(&other.times(&whole)?.negated())
    }

    /// Every digit of the binary value.
    pub(crate) fn exact(&self) -> Decimal {
        match self.to_integer() {
            Some(integer) => Decimal::new(&integer, 0),
            None => {
                let scaled = &self.mantissa * power(5, self.exponent.unsigned_abs());
                Decimal::new(&scaled, self.exponent)
            }
        }
    }

    /// The fewest digits that read back as this number.
    pub(crate) fn shortest(&self) -> Decimal {
        let exact = self.exact();
        if self.is_small() {
            return exact;
        }
        let lengths: Vec<i64> = (1..=160).collect();
        let too_short = lengths.partition_point(|length| {
            let (mantissa, scale) = exact.rounded(*length).parts();
            Self::scaled(mantissa, scale) != *self
        });
        lengths.get(too_short).map_or_else(|| exact.clone(), |length| exact.rounded(*length))
    }
}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Self::rounded(integer.into(), 0)
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let (left, right, _) = self.aligned(other);
        left.cmp(&right)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_i64() {
            Some(small) => write!(f, "{small}"),
            None if self.is_negative() => write!(f, "-{}", self.shortest().fixed(None)),
            None => f.write_str(&self.shortest().fixed(None)),
        }
    }
}
