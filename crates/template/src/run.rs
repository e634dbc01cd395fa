//! One render: its state, and its limits.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use gotmpl::{Template, TemplateError, Value};
use model::{Answer, Query};

use crate::compile::{AT, BODY, MEMBER, Program, SKIM, SPEND};
use crate::functions::{Call, Result};
use crate::members::{self, Members};
use crate::{Fault, Inputs, MAX_BYTES, Outcome, Read, value};

/// Work is counted in the bytes that functions are given, and a fixed price for each action.
const MAX_WORK: usize = 256 << 20;
const ACTION: usize = 256;
/// Comparing this many bytes counts as one.
const SKIMMED: usize = 16;
const MAX_TURNS: u64 = 1_000_000;
const MAX_NESTED_EXECUTIONS: usize = 8;

pub(crate) struct Run {
    pub inputs: Inputs,
    pub error_on_missing_key: bool,
    engine: Template,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub read: Read,
    pub missing: BTreeSet<Query>,
    pub members: Members,
    line: usize,
    work: usize,
    executions: usize,
}

pub(crate) fn run(program: Program, inputs: Inputs, error_on_missing_key: bool) -> (Outcome, Read) {
    let run = Arc::new_cyclic(|run| {
        let engine = engine(program, run);
        Run { inputs, error_on_missing_key, engine, state: Mutex::default() }
    });
    let result = run.execute(BODY, &Value::Nil);
    let State { read, missing, line, .. } = std::mem::take(&mut *run.state());
    // A fault may be only the effect of a value that has yet to come.
    let outcome = if read.queries.iter().any(|query| !run.inputs.answers.contains_key(query)) {
        Outcome::Unanswered
    } else if !missing.is_empty() {
        Outcome::Missing(missing)
    } else {
        result.map_or_else(
            |why| Outcome::Failed(Fault::new(line.max(1), why).to_string()),
            Outcome::Text,
        )
    };
    (outcome, read)
}

fn engine(program: Program, run: &Weak<Run>) -> Template {
    type Body = fn(&Call) -> Result;
    let added: [(&str, Body); 4] =
        [(AT, at), (MEMBER, members::select), (SPEND, spend), (SKIM, skim)];
    let used = program.functions.into_values().map(|(name, _, body)| (*name, *body));
    let mut engine = Template::new("").max_range_iters(MAX_TURNS);
    for (name, body) in added.into_iter().chain(used) {
        let run = run.clone();
        engine = engine.func(name, move |arguments| {
            let run = run.upgrade().ok_or(TemplateError::Write)?;
            body(&Call { run: &run, arguments }).map_err(|why| {
                TemplateError::Exec(if name.starts_with('@') {
                    why
                } else {
                    format!("{name}: {why}")
                })
            })
        });
    }
    program
        .trees
        .into_iter()
        .fold(engine, |engine, (name, tree)| engine.add_parse_tree(&name, tree))
}

impl Run {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn execute(&self, name: &str, dot: &Value) -> Result<String> {
        if self.state().executions > MAX_NESTED_EXECUTIONS {
            return Err(format!("it is nested more than {MAX_NESTED_EXECUTIONS} deep"));
        }
        let mut output = Output(String::new());
        self.state().executions += 1;
        let result = self.engine.execute_template_fmt(&mut output, name, dot);
        self.state().executions -= 1;
        result.map_err(explain)?;
        self.spend(output.0.len())?;
        Ok(output.0)
    }

    /// Notes that the render depends on `query`. `None` until there is an answer.
    pub(crate) fn ask(&self, query: &Query) -> Result<Option<&Answer>> {
        self.state().read.queries.insert(query.clone());
        match self.inputs.answers.get(query).map(Arc::as_ref) {
            Some(Answer::Refused(why)) => Err(format!("cannot read {query}: {why}")),
            answer => Ok(answer),
        }
    }

    pub(crate) fn spend(&self, work: usize) -> Result<()> {
        let mut state = self.state();
        state.work = state.work.saturating_add(work);
        if state.work > MAX_WORK {
            return Err("the template does too much work; look for an endless loop".to_owned());
        }
        Ok(())
    }
}

fn at(call: &Call) -> Result {
    call.run.state().line = call.count(0)?;
    call.run.spend(ACTION)?;
    Ok(value::text(""))
}

fn spend(call: &Call) -> Result {
    call.reserve(value::size(call.value(0))?)?;
    Ok(call.value(0).clone())
}

fn skim(call: &Call) -> Result {
    call.run.spend(value::OVERHEAD + call.value(0).as_str().map_or(0, str::len) / SKIMMED)?;
    Ok(call.value(0).clone())
}

fn explain(error: TemplateError) -> String {
    match error {
        TemplateError::FuncPanic { name, .. } => format!("{name} failed"),
        TemplateError::Exec(why) => why,
        TemplateError::Write => value::too_large(),
        TemplateError::RangeIterLimit => format!("`range` takes more than {MAX_TURNS} turns"),
        other => other.to_string(),
    }
}

struct Output(String);

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}
