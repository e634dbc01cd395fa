//! Renders tasks' templates, in consul-template's language. Internal to Bowline.
//!
//! A render is a function of its [`Inputs`], and says what it read of them. It never waits: what
//! the cluster has not answered reads as empty, so that one pass finds as many queries as it can.
//! No fault quotes a value, which may be a secret.

mod blocks;
mod compile;
mod env_file;
mod functions;
mod members;
mod run;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::{fmt, panic, thread};

use model::{Answer, PartitionName, Query};

pub use env_file::read_env;

/// The most bytes in a rendered file, and in any one value on the way.
pub const MAX_BYTES: usize = 8 << 20;

/// Room for the deepest nesting that the limits allow. Only what is used is ever mapped.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    pub delimiters: &'a [String; 2],
    pub error_on_missing_key: bool,
}

pub type Lookup<T> = Box<dyn Fn(&str) -> T + Send + Sync>;

pub struct Inputs {
    /// For a path that names none.
    pub namespace: PartitionName,
    pub answers: BTreeMap<Query, Arc<Answer>>,
    pub env: Lookup<Option<String>>,
    pub file: Lookup<Result<String, String>>,
    pub sockaddr: Lookup<Result<String, String>>,
}

/// What a render depended on. It need not be repeated until one of these changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Read {
    pub queries: BTreeSet<Query>,
    pub files: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Text(String),
    /// Some of the queries that it read have no answer yet.
    Unanswered,
    /// It needs these, and they do not exist.
    Missing(BTreeSet<Query>),
    /// The reason, which starts with the line.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Of the template, from 1.
    pub line: usize,
    pub message: String,
    pub help: Option<String>,
}

impl Fault {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into(), help: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)?;
        self.help.iter().try_for_each(|help| write!(f, ". {help}"))
    }
}

/// What a template names in so many words, each with its line.
#[derive(Debug, Default)]
pub struct Named {
    pub variables: Vec<(usize, String)>,
    pub environment: Vec<(usize, String)>,
}

/// Finds what is wrong whatever the data.
pub fn check(source: Source) -> Result<Named, Fault> {
    if source.is_plain() {
        return Ok(Named::default());
    }
    with_room(|| compile::compile(source).map(|program| program.named))?
}

pub fn render(source: Source, inputs: Inputs) -> (Outcome, Read) {
    if source.is_plain() {
        return (Outcome::Text(source.text.to_owned()), Read::default());
    }
    let render = || Ok(run::run(compile::compile(source)?, inputs, source.error_on_missing_key));
    let failed = |fault: Fault| (Outcome::Failed(fault.to_string()), Read::default());
    with_room(render).flatten().unwrap_or_else(failed)
}

impl Source<'_> {
    fn is_plain(&self) -> bool {
        !self.text.contains(&self.delimiters[0])
    }
}

fn with_room<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Fault> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|cause| Fault::new(1, format!("cannot start a thread: {cause}")))?;
        Ok(thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}
