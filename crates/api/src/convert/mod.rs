//! Between Nomad's job JSON and the model. Defaults and validation happen here, once.
//!
//! Every struct is taken apart with no `..`, so each field takes effect, or is refused by name.

mod artifact;
mod check;
mod connect;
mod constraint;
mod driver;
mod family;
mod field;
mod group;
mod job;
mod lifecycle;
mod moving;
mod network;
mod outward;
mod per_node;
mod policy;
mod preference;
mod references;
mod service;
mod task;
mod task_ports;
mod template;
#[cfg(test)]
mod tests;
mod update;
mod volume;

use std::cell::RefCell;
use std::fmt;

use field::{Field, Findings};
pub use outward::from_model;

/// Something wrong with one field of a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// In Nomad's JSON, such as `TaskGroups[0].Networks[0].Mode`.
    pub path: String,
    /// Of the field's own text, from 1.
    pub line: Option<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path.is_empty() { "Job" } else { &self.path };
        write!(f, "{path}: {}", self.message)?;
        self.help.iter().try_for_each(|help| write!(f, ". {help}"))
    }
}

#[derive(Debug)]
pub struct Accepted {
    pub job: model::Job,
    pub warnings: Vec<Problem>,
}

/// Checks a job and fills in its defaults. Gives all that is wrong, not just the first thing.
pub fn to_model(given: &crate::job::Job) -> Result<Accepted, Vec<Problem>> {
    let findings = RefCell::new(Findings::default());
    let mut job = job::read(given, &Field::root(&findings));
    if let Some(job) = job.as_mut().filter(|_| findings.borrow().errors.is_empty()) {
        service::fill_in_names(job);
        connect::complete(job, given, &Field::root(&findings));
        service::check(job, &Field::root(&findings));
        family::check(job, &Field::root(&findings));
        references::check(job, &Field::root(&findings));
        template::check(job, &Field::root(&findings));
    }
    let Findings { errors, warnings } = findings.into_inner();
    match job {
        Some(job) if errors.is_empty() => Ok(Accepted { job, warnings }),
        _ => Err(errors),
    }
}
