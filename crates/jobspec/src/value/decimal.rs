//! A number's decimal digits, and the ways to print them.

use num_bigint::{BigInt, Sign};

/// `0.digits * 10^point`, without trailing zeros. What it prints has no sign.
#[derive(Clone)]
pub(crate) struct Decimal {
    sign: Sign,
    digits: Vec<u8>,
    point: i64,
}

impl Decimal {
    /// `mantissa * 10^scale`.
    pub(super) fn new(mantissa: &BigInt, scale: i64) -> Self {
        let (sign, digits) = mantissa.to_radix_be(10);
        let mut decimal = Self { sign, digits, point: scale };
        decimal.point += decimal.length();
        decimal.trimmed()
    }

    pub(super) fn parts(&self) -> (BigInt, i64) {
        let mantissa = BigInt::from_radix_be(self.sign, &self.digits, 10);
        (mantissa.unwrap_or_default(), self.point - self.length())
    }

    fn trimmed(mut self) -> Self {
        while self.digits.pop_if(|digit| *digit == 0).is_some() {}
        self
    }

    fn length(&self) -> i64 {
        (self.digits.len() as u64).cast_signed()
    }

    fn digit(&self, index: i64) -> u8 {
        usize::try_from(index).ok().and_then(|index| self.digits.get(index)).map_or(0, |d| *d)
    }

    fn text(&self, indexes: std::ops::Range<i64>) -> String {
        indexes.map(|index| char::from(b'0' + self.digit(index))).collect()
    }

    /// Keeps `length` digits; from halfway it rounds to an even one.
    pub(crate) fn rounded(&self, length: i64) -> Self {
        let halfway = self.digit(length) == 5 && length + 1 == self.length();
        let up = if halfway { self.digit(length - 1) % 2 == 1 } else { self.digit(length) >= 5 };
        let mut kept = self.clone();
        kept.digits.truncate(usize::try_from(length).unwrap_or(0));
        if up {
            while kept.digits.pop_if(|digit| *digit == 9).is_some() {}
            match kept.digits.last_mut() {
                Some(last) => *last += 1,
                None => (kept.digits, kept.point) = (vec![1], kept.point + 1),
            }
        }
        kept.trimmed()
    }

    /// `123.45`, with as many decimals as asked for or needed.
    pub(crate) fn fixed(&self, decimals: Option<i64>) -> String {
        let decimals = decimals.unwrap_or(self.length() - self.point);
        let kept = self.rounded(self.point + decimals);
        let whole = if kept.point > 0 { kept.text(0..kept.point) } else { "0".to_owned() };
        with_fraction(whole, &kept.text(kept.point..kept.point + decimals))
    }

    /// `1.2345e+02`.
    pub(crate) fn scientific(&self, decimals: i64) -> String {
        let kept = self.rounded(decimals + 1);
        let mantissa = with_fraction(kept.text(0..1), &kept.text(1..decimals + 1));
        format!("{mantissa}e{:+03}", kept.point - 1)
    }

    /// Fixed, unless the exponent is below -4 or reaches `threshold`.
    pub(crate) fn general(&self, threshold: i64) -> String {
        if (-4..threshold).contains(&(self.point - 1)) {
            self.fixed(None)
        } else {
            self.scientific(self.length() - 1)
        }
    }
}

fn with_fraction(whole: String, fraction: &str) -> String {
    if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") }
}
