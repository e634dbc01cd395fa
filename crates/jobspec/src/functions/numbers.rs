//! Functions of numbers.

use num_bigint::{BigInt, Sign};

use super::{Arguments, Function, MANY, function};
use crate::problem::{Problem, Result, quoted};
use crate::value::{Number, Value};

/// Nomad's own limit.
const MAX_RANGE: usize = 1024;

pub(super) const FUNCTIONS: &[Function] = &[
    function("abs", 1..=1, |a| a.number(0).map(|n| Number::max(n.negated(), (*n).clone()).into())),
    function("ceil", 1..=1, |a| Ok(a.number(0)?.negated().floor().negated().into())),
    function("floor", 1..=1, |a| Ok(a.number(0)?.floor().into())),
    function("log", 2..=2, |a| floats(a, |number, base| number.ln() / base.ln())),
    function("max", 1..=MANY, |a| Ok(Value::Number(numbers(a)?.max().unwrap_or_default()))),
    function("min", 1..=MANY, |a| Ok(Value::Number(numbers(a)?.min().unwrap_or_default()))),
    function("parseint", 2..=2, parseint),
    function("pow", 2..=2, |a| floats(a, f64::powf)),
    function("range", 1..=3, range),
    function("signum", 1..=1, |a| Ok(a.whole(0)?.signum().into())),
];

fn numbers(arguments: &Arguments) -> Result<impl Iterator<Item = std::rc::Rc<Number>>> {
    Ok(arguments.each(0, Arguments::number)?.into_iter())
}

fn floats(arguments: &Arguments, compute: fn(f64, f64) -> f64) -> Result<Value> {
    let result = compute(arguments.number(0)?.to_f64(), arguments.number(1)?.to_f64());
    Ok(Number::from_f64(result)?.into())
}

/// Above base 36, capitals are the digits from 36 on.
fn parseint(arguments: &Arguments) -> Result<Value> {
    let Value::String(text) = &arguments.values[0] else {
        return Err(arguments.values[0].is_not("a string"));
    };
    let base = u32::try_from(arguments.whole(1)?).ok().filter(|base| (2..=62).contains(base));
    let base = base.ok_or_else(|| Problem::new("the base must be from 2 to 62"))?;
    let digit = |c: char| {
        let offset = if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 };
        u8::try_from(c.to_digit(36)? + offset).ok()
    };
    let sign = if text.starts_with('-') { Sign::Minus } else { Sign::Plus };
    let digits: Option<Vec<u8>> =
        text.strip_prefix(['+', '-']).unwrap_or(text).chars().map(digit).collect();
    let integer = digits
        .filter(|digits| (1..4096).contains(&digits.len()))
        .and_then(|digits| BigInt::from_radix_be(sign, &digits, base))
        .ok_or_else(|| Problem::new(format!("{} is not a number in base {base}", quoted(text))))?;
    Ok(Number::from_integer(integer)?.into())
}

fn range(arguments: &Arguments) -> Result<Value> {
    let mut bounds: Vec<Number> = numbers(arguments)?.map(|number| (*number).clone()).collect();
    if bounds.len() == 1 {
        bounds.insert(0, Number::default());
    }
    let (mut next, end) = (bounds[0].clone(), &bounds[1]);
    let step =
        bounds.get(2).cloned().unwrap_or_else(|| Number::from(if *end < next { -1 } else { 1 }));
    if *end != next && (*end < next) != step.is_negative() {
        return Err(Problem::new("the step leads away from the end"));
    }
    let mut items = Vec::new();
    while if step.is_negative() { next > *end } else { next < *end } {
        arguments.budget.spend(crate::limits::ITEM_BYTES)?;
        if items.len() == MAX_RANGE {
            return Err(Problem::new(format!("it may make at most {MAX_RANGE} numbers")));
        }
        let following = next.plus(&step)?;
        items.push(std::mem::replace(&mut next, following));
    }
    Ok(Value::list(items))
}
