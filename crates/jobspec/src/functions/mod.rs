//! The functions of the job specification.

mod collections;
mod crypto;
mod encoding;
mod files;
mod format;
mod network;
mod numbers;
mod strings;
mod time;
mod yaml_decode;
mod yaml_encode;

use std::ops::RangeInclusive;
use std::path::Path;
use std::rc::Rc;

use crate::limits::Budget;
use crate::problem::{Problem, Result};
use crate::value::{Entries, Number, Value};

const MANY: usize = usize::MAX;

pub(crate) struct Function {
    name: &'static str,
    arity: RangeInclusive<usize>,
    run: fn(&Arguments) -> Result<Value>,
}

const fn function(
    name: &'static str,
    arity: RangeInclusive<usize>,
    run: fn(&Arguments) -> Result<Value>,
) -> Function {
    Function { name, arity, run }
}

/// The evaluator itself runs these. They come here only with arguments that do not fit.
const SPECIAL_FORMS: &[Function] = &[
    function("can", 1..=1, misfit),
    function("try", 1..=MANY, misfit),
    function("convert", 2..=2, misfit),
];

fn misfit(_: &Arguments) -> Result<Value> {
    Err(Problem::new("its arguments cannot be expanded with ..."))
}

fn all() -> impl Iterator<Item = &'static Function> {
    let groups = [
        strings::FUNCTIONS,
        collections::FUNCTIONS,
        format::FUNCTIONS,
        numbers::FUNCTIONS,
        encoding::FUNCTIONS,
        crypto::FUNCTIONS,
        files::FUNCTIONS,
        network::FUNCTIONS,
        time::FUNCTIONS,
        SPECIAL_FORMS,
    ];
    groups.into_iter().flatten()
}

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    all().map(|function| function.name)
}

impl Function {
    pub(crate) fn call(
        &self,
        values: &[Value],
        budget: &Budget,
        base_dir: Option<&Path>,
    ) -> Result<Value> {
        if !self.arity.contains(&values.len()) {
            let wanted = match (*self.arity.start(), *self.arity.end()) {
                (1, 1) => "1 argument".to_owned(),
                (least, MANY) => format!("{least} or more arguments"),
                (least, most) if least == most => format!("{least} arguments"),
                (least, most) => format!("{least} to {most} arguments"),
            };
            return Err(Problem::new(format!(
                "{} takes {wanted}, not {}",
                self.name,
                values.len()
            )));
        }
        // These only look into their first argument, which may be large and used in a loop.
        let looks_up = matches!(self.name, "lookup" | "element" | "length");
        budget.spend(
            values.iter().skip(looks_up.into()).map(Value::size).fold(0, usize::saturating_add),
        )?;
        let result = (self.run)(&Arguments { values, budget, base_dir });
        let result = result.map_err(|problem| problem.within(self.name))?;
        budget.spend(result.size())?;
        Ok(result)
    }
}

/// A call's arguments, as many as the function's arity allows.
struct Arguments<'a> {
    values: &'a [Value],
    budget: &'a Budget,
    base_dir: Option<&'a Path>,
}

impl<'a> Arguments<'a> {
    fn get<T>(&self, index: usize, convert: impl FnOnce(&'a Value) -> Result<T>) -> Result<T> {
        convert(&self.values[index])
            .map_err(|problem| problem.within(format!("argument {}", index + 1)))
    }

    /// Reads every argument from `first` on.
    fn each<T>(&self, first: usize, read: impl Fn(&Self, usize) -> Result<T>) -> Result<Vec<T>> {
        (first..self.values.len()).map(|index| read(self, index)).collect()
    }

    fn text(&self, index: usize) -> Result<Rc<str>> {
        self.get(index, Value::to_text)
    }

    fn texts(&self, index: usize) -> Result<Vec<Rc<str>>> {
        self.get(index, |list| list.items()?.iter().map(Value::to_text).collect())
    }

    fn number(&self, index: usize) -> Result<Rc<Number>> {
        self.get(index, Value::to_number)
    }

    fn whole(&self, index: usize) -> Result<i64> {
        self.get(index, Value::to_i64)
    }

    fn count(&self, index: usize) -> Result<usize> {
        self.get(index, |value| {
            usize::try_from(value.to_i64()?).map_err(|_| value.is_not("0 or more"))
        })
    }

    fn items(&self, index: usize) -> Result<&'a [Value]> {
        self.get(index, Value::items)
    }

    fn entries(&self, index: usize) -> Result<&'a Entries> {
        self.get(index, Value::entries)
    }
}
