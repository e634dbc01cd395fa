//! The top level of an HCL file: its variables, its locals and its one job.

use std::collections::HashSet;

use diagnostic::{Diagnostic, did_you_mean};

use crate::Options;
use crate::decode::{self, check_labels, unknown};
use crate::limits::Budget;
use crate::problem::{Problem, Result};
use crate::source::Source;
use crate::syntax::{Attribute, Block, Body};
use crate::tree::Node;
use crate::variables::Variables;

const BLOCKS: [&str; 4] = ["job", "variable", "variables", "locals"];
const NO_JOB: &str = "This file has no job block. An agent's file goes to \"bowline config \
                      validate\", and one of variables to -var-file.";

struct File<'a> {
    job: &'a Block,
    variables: Variables<'a>,
    locals: Vec<&'a Attribute>,
}

/// Gives the job and any warnings.
pub(crate) fn decode(
    body: &Body,
    source: &Source,
    options: &Options,
) -> Result<(Node, Vec<Diagnostic>), Vec<Diagnostic>> {
    let failed = |problem| source.errors(problem);
    let budget = Budget::default();
    let File { job, mut variables, locals } = File::sort(body, &budget).map_err(failed)?;
    let mut warnings = variables.assign(options).map_err(|error| vec![error])?;
    let mut evaluator = variables.settle(source, options.base_dir.as_deref())?;
    evaluator.define_locals(&locals).map_err(failed)?;
    warnings.extend(source.warnings(repeated(&locals)));
    match decode::job(job, evaluator) {
        Ok((tree, problems)) => Ok((tree, [warnings, source.warnings(problems)].concat())),
        Err(problems) => Err(problems.into_iter().map(|problem| source.error(problem)).collect()),
    }
}

pub(crate) fn declared_variables(body: &Body) -> Vec<String> {
    let names = |block: &Block| match block.name.as_str() {
        "variable" => block.labels.clone(),
        "variables" => block.body.attributes.iter().map(|short| short.name.clone()).collect(),
        _ => Vec::new(),
    };
    body.blocks.iter().flat_map(names).collect()
}

impl<'a> File<'a> {
    fn sort(body: &'a Body, budget: &'a Budget) -> Result<Self> {
        let stranger = |name: &str| {
            let problem = unknown(name, "the top of a job file", BLOCKS);
            let is_job = |block: &Block| did_you_mean(&block.name, ["job"]).is_some();
            if body.blocks.iter().any(is_job) { problem } else { problem.help(NO_JOB) }
        };
        if let Some(stray) = body.attributes.first() {
            let problem = stranger(&stray.name).at(stray.name_span);
            return Err(match stray.name.as_str() {
                "Job" | "ID" => problem.help("This looks like the JSON of the API. Use -json."),
                _ => problem,
            });
        }
        let (mut job, mut variables, mut locals) = (None, Variables::new(budget), Vec::new());
        for block in &body.blocks {
            match block.name.as_str() {
                "job" if job.is_some() => {
                    return Err(Problem::new("a file holds only one job").at(block.header));
                }
                "job" => job = Some(block),
                "variable" => variables.declare(block)?,
                "variables" => attributes(block)?
                    .iter()
                    .try_for_each(|short| variables.declare_short(short))?,
                "locals" => locals.extend(attributes(block)?),
                name => return Err(stranger(name).at(block.header)),
            }
        }
        let missing = || {
            Problem::new("this file has no job block")
                .help("\"bowline job init\" writes an example.")
        };
        Ok(Self { job: job.ok_or_else(missing)?, variables, locals })
    }
}

fn attributes(block: &Block) -> Result<&[Attribute]> {
    check_labels(&block.name, block.labels.len(), 0).map_err(|problem| problem.at(block.header))?;
    block.body.only_attributes()
}

fn repeated(locals: &[&Attribute]) -> Vec<Problem> {
    let mut seen = HashSet::new();
    let again = locals.iter().filter(|local| !seen.insert(&local.name));
    again
        .map(|local| {
            Problem::new(format!("this replaces an earlier local \"{}\"", local.name))
                .at(local.name_span)
        })
        .collect()
}
