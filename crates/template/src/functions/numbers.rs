//! Arithmetic, and numbers from text. Whole numbers wrap, as in Go.

use std::str::FromStr;

use gotmpl::Value;

use super::{ANY, Call, Function, Result};
use crate::value::{OVERHEAD, list};

type Whole = fn(i64, i64) -> Option<i64>;

const ADD: Whole = |a, b| Some(a.wrapping_add(b));
const SUBTRACT: Whole = |a, b| Some(a.wrapping_sub(b));
const MULTIPLY: Whole = |a, b| Some(a.wrapping_mul(b));
const LEAST: Whole = |a, b| Some(a.min(b));
const MOST: Whole = |a, b| Some(a.max(b));
const BY_ZERO: &str = "division by zero";

pub(super) static ALL: &[Function] = &[
    ("add", 2..=2, |call| apply(call, ADD, |a, b| a + b)),
    ("subtract", 2..=2, |call| apply(call, SUBTRACT, |a, b| a - b)),
    ("multiply", 2..=2, |call| apply(call, MULTIPLY, |a, b| a * b)),
    ("divide", 2..=2, |call| apply(call, i64::checked_div, |a, b| a / b)),
    ("modulo", 2..=2, |call| apply(call, i64::checked_rem, |a, b| a % b)),
    ("minimum", 2..=2, |call| apply(call, LEAST, f64::min)),
    ("maximum", 2..=2, |call| apply(call, MOST, f64::max)),
    ("parseInt", 1..=1, |call| parse(call, "a whole number").map(Value::Int)),
    ("parseUint", 1..=1, |call| {
        let number: u64 = parse(call, "a whole number of 0 or more")?;
        Ok(number.try_into().map_or(Value::Uint(number), Value::Int))
    }),
    ("parseFloat", 1..=1, |call| parse(call, "a number").map(Value::Float)),
    ("parseBool", 1..=1, |call| match call.text(0)? {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(Value::Bool(true)),
        "" | "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(Value::Bool(false)),
        _ => Err("the text is neither true nor false".to_owned()),
    }),
    ("loop", 1..=2, count),
    ("sprig_until", 1..=1, count),
    ("sprig_int", 1..=1, |call| Ok(Value::Int(loosely(call.value(0))))),
    ("sprig_int64", 1..=1, |call| Ok(Value::Int(loosely(call.value(0))))),
    ("sprig_atoi", 1..=1, |call| Ok(Value::Int(call.text(0)?.parse().unwrap_or(0)))),
    ("sprig_float64", 1..=1, |call| {
        Ok(Value::Float(call.value(0).to_string().parse().unwrap_or(0.0)))
    }),
    ("sprig_add1", 1..=1, |call| Ok(Value::Int(loosely(call.value(0)).wrapping_add(1)))),
    ("sprig_add", 1..=ANY, |call| fold(call, ADD)),
    ("sprig_sub", 2..=2, |call| fold(call, SUBTRACT)),
    ("sprig_mul", 1..=ANY, |call| fold(call, MULTIPLY)),
    ("sprig_div", 2..=2, |call| fold(call, i64::checked_div)),
    ("sprig_mod", 2..=2, |call| fold(call, i64::checked_rem)),
    ("sprig_min", 1..=ANY, |call| fold(call, LEAST)),
    ("sprig_max", 1..=ANY, |call| fold(call, MOST)),
];

/// The left operand is the second argument, which is the one that is piped in.
fn apply(call: &Call, whole: Whole, real: fn(f64, f64) -> f64) -> Result {
    let is_real = |at| matches!(call.value(at), Value::Float(_));
    let number = |at| match call.value(at) {
        Value::Float(number) => Ok(*number),
        Value::Int(number) => Ok(*number as f64),
        Value::Uint(number) => Ok(*number as f64),
        _ => Err(call.mismatch(at, "number")),
    };
    let (right, left) = (number(0)?, number(1)?);
    if is_real(0) || is_real(1) {
        return Ok(Value::Float(real(left, right)));
    }
    Ok(Value::Int(whole(loosely(call.value(1)), loosely(call.value(0))).ok_or(BY_ZERO)?))
}

fn fold(call: &Call, whole: Whole) -> Result {
    let mut rest = call.after(1).arguments.iter().map(loosely);
    Ok(Value::Int(rest.try_fold(loosely(call.value(0)), whole).ok_or(BY_ZERO)?))
}

/// Empty text is zero.
fn parse<N: FromStr + Default>(call: &Call, what: &str) -> Result<N> {
    match call.text(0)? {
        "" => Ok(N::default()),
        digits => digits.parse().map_err(|_| format!("the text is not {what}")),
    }
}

/// As sprig does, which takes what is no number for zero.
fn loosely(value: &Value) -> i64 {
    match value {
        Value::Int(number) => *number,
        Value::Uint(number) => number.cast_signed(),
        Value::Float(number) => number.trunc().to_string().parse().unwrap_or(0),
        Value::Bool(truth) => (*truth).into(),
        Value::String(text) => match (text.strip_prefix("0x"), text.strip_prefix('0')) {
            (Some(digits), _) => i64::from_str_radix(digits, 16).unwrap_or(0),
            (_, Some(digits)) => i64::from_str_radix(digits, 8).unwrap_or(0),
            _ => text.parse().unwrap_or(0),
        },
        _ => 0,
    }
}

fn count(call: &Call) -> Result {
    let bound = |at| match call.value(at) {
        Value::String(_) => parse(&call.after(at), "a whole number"),
        _ => call.integer(at),
    };
    let (start, end) =
        if call.arguments.len() == 1 { (0, bound(0)?) } else { (bound(0)?, bound(1)?) };
    let turns = usize::try_from(end.saturating_sub(start)).unwrap_or(0);
    call.reserve(turns.saturating_mul(OVERHEAD))?;
    Ok(list((start..end).map(Value::Int)))
}
