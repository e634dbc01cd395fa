//! Reads job files. Internal to Bowline.
//!
//! Text is parsed (`syntax`), its `variables` are settled, and its blocks are evaluated (`eval`)
//! against the job's schema (`decode`) into a `tree` of JSON, from which the job is read.

mod api_json;
mod decode;
mod duration;
mod eval;
mod functions;
mod hcl;
mod limits;
mod output;
mod problem;
mod source;
mod syntax;
mod tree;
mod value;
mod variables;

use std::collections::BTreeSet;
use std::path::PathBuf;

use api::job::Job;
use diagnostic::{Diagnostic, Place};

pub use output::output;
pub use source::read;

use limits::MAX_REPORTED;
use problem::Problem;
use source::Source;
use tree::Node;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// HCL, in its own syntax or in JSON's.
    Hcl,
    /// The JSON of Nomad's API.
    Json,
    #[default]
    Detect,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// `-var`, as name and value.
    pub vars: Vec<(String, String)>,
    /// `-var-file`, as file name and text.
    pub var_files: Vec<(String, String)>,
    /// Environment variables. Those whose names do not start with `NOMAD_VAR_` are passed over.
    pub env_vars: Vec<(String, String)>,
    /// A value for an undeclared variable is an error, not a warning.
    pub strict: bool,
    /// The variables of other files that get the same values. A value for one of them is no fault.
    pub declared_elsewhere: BTreeSet<String>,
    /// Where file functions start: as in Nomad, the working directory. None switches them off.
    pub base_dir: Option<PathBuf>,
    pub format: Format,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            vars: Vec::new(),
            var_files: Vec::new(),
            env_vars: Vec::new(),
            strict: true,
            declared_elsewhere: BTreeSet::new(),
            base_dir: None,
            format: Format::Detect,
        }
    }
}

#[derive(Debug)]
pub struct Parsed {
    pub job: Job,
    pub warnings: Vec<Diagnostic>,
    source: Source,
    tree: Node,
}

impl Parsed {
    /// What `job run -output` prints, without the last newline.
    pub fn output(&self) -> String {
        output::as_written(&self.job, Some(&self.tree))
    }

    /// Where the file sets a field such as `TaskGroups[0].Networks[0].Mode`, or else the nearest
    /// block around it.
    pub fn locate(&self, field_path: &str) -> Option<Place> {
        Some(self.source.place(self.tree.locate(field_path)))
    }

    /// A line of the field's text, if that is written as a heredoc.
    pub fn locate_line(&self, field_path: &str, line: usize) -> Option<Place> {
        Some(self.source.place(self.source.heredoc_line(self.tree.locate(field_path), line)?))
    }
}

/// Reads the job in `source`; `name` is the file's, for messages.
pub fn parse(name: &str, source: &str, options: &Options) -> Result<Parsed, Vec<Diagnostic>> {
    let source = Source::new(name, source).map_err(|error| vec![error])?;
    let (tree, mut warnings) = decode_any(&source, options)?;
    warnings.truncate(MAX_REPORTED);
    let job = api::job::from_json(tree.to_json()).map_err(|error| {
        let problem = Problem::new(error.cause).within(if error.path.is_empty() {
            "Job"
        } else {
            &error.path
        });
        source.errors(Problem { help: error.help, ..problem }.at(tree.locate(&error.path)))
    })?;
    Ok(Parsed { job, warnings, source, tree })
}

/// The names of a file's variables. Its faults are left for [`parse`] to report.
pub fn declared_variables(source: &str) -> Vec<String> {
    let Ok(source) = Source::new("", source) else { return Vec::new() };
    let body = if source.is_json() {
        syntax::json::parse(&source.text).and_then(decode::json_syntax::file)
    } else {
        syntax::parse_file(&source.text)
    };
    body.map(|body| hcl::declared_variables(&body)).unwrap_or_default()
}

fn decode_any(
    source: &Source,
    options: &Options,
) -> Result<(Node, Vec<Diagnostic>), Vec<Diagnostic>> {
    let failed = |problem| source.errors(problem);
    if !source.is_json() && options.format != Format::Json {
        return hcl::decode(&syntax::parse_file(&source.text).map_err(failed)?, source, options);
    }
    let document = syntax::json::parse(&source.text).map_err(failed)?;
    if options.format == Format::Hcl
        || (options.format == Format::Detect && api_json::is_hcl(&document))
    {
        return hcl::decode(&decode::json_syntax::file(document).map_err(failed)?, source, options);
    }
    let mut problems = Vec::new();
    let tree = api_json::decode(&document, &mut problems).map_err(failed)?;
    let mut warnings = source.warnings(problems);
    let has_values =
        !options.vars.is_empty() || options.var_files.iter().any(|(_, text)| !text.is_empty());
    if has_values && options.declared_elsewhere.is_empty() {
        warnings.push(Diagnostic::warning(
            "a job in JSON has no variables, so the values given are not used",
        ));
    }
    Ok((tree, warnings))
}
