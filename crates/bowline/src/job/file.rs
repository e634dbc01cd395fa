//! A job file on its way to an agent: read, checked, then sent.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use api::convert::{self, Problem};
use api::view::{JobSubmission, RegisterRequest, RegisterResponse};
use clap::ArgAction;
use diagnostic::Diagnostic;
use jobspec::{Format, Options, Parsed};

use crate::client::{Client, Connection, Route};
use crate::terminal::{self, Diagnostics};

#[derive(clap::Args)]
pub(crate) struct Reading {
    /// Set a variable; may be repeated. NOMAD_VAR_name in the environment also sets one
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    vars: Vec<(String, String)>,
    /// Read variables from a file; may be repeated
    #[arg(long = "var-file", value_name = "FILE")]
    var_files: Vec<PathBuf>,
    /// With -hcl2-strict=false, a value for a variable that the job does not declare is no error
    #[arg(long, require_equals = true, action = ArgAction::Set, default_value_t = true)]
    hcl2_strict: bool,
    /// Read the job as JSON, as "job run -output" and "job inspect" print it
    #[arg(long)]
    json: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub(crate) struct JobFile {
    pub(crate) parsed: Parsed,
    name: String,
    submission: JobSubmission,
}

/// A job that an agent will accept.
pub(crate) struct Checked {
    pub(crate) job: model::Job,
    pub(crate) file: JobFile,
    /// Already shown.
    warnings: Vec<Problem>,
}

impl Reading {
    /// The flags that read a file in the same way again.
    pub(crate) fn flags(&self) -> Vec<String> {
        let vars = self.vars.iter().map(|(name, value)| format!("-var={name}={value}"));
        let files = self.var_files.iter().map(|path| format!("-var-file={}", path.display()));
        let switches = [(!self.hcl2_strict, "-hcl2-strict=false"), (self.json, "-json")];
        let switches = switches.into_iter().filter(|(on, _)| *on).map(|(_, flag)| flag.to_owned());
        vars.chain(files).chain(switches).collect()
    }

    /// `-` is standard input.
    pub(crate) fn read(&self, path: &Path) -> Result<JobFile> {
        self.parse(path, jobspec::read(path)?, BTreeSet::new())
    }

    /// Files that share the values given, each of which only one of them has to declare.
    pub(crate) fn read_together(&self, paths: &[PathBuf]) -> Result<Vec<Result<JobFile>>> {
        let sources =
            paths.iter().map(|path| jobspec::read(path)).collect::<Result<Vec<_>, _>>()?;
        let declared: BTreeSet<_> =
            sources.iter().flat_map(|source| jobspec::declared_variables(source)).collect();
        let parse = |(path, source): (&PathBuf, _)| self.parse(path, source, declared.clone());
        Ok(paths.iter().zip(sources).map(parse).collect())
    }

    fn parse(
        &self,
        path: &Path,
        source: String,
        declared_elsewhere: BTreeSet<String>,
    ) -> Result<JobFile> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let var_file = |path: &PathBuf| Ok((path.display().to_string(), jobspec::read(path)?));
        let text_pair = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let options = Options {
            vars: self.vars.clone(),
            var_files: self.var_files.iter().map(var_file).collect::<Result<_, Diagnostic>>()?,
            env_vars: env::vars_os().filter_map(text_pair).collect(),
            strict: self.hcl2_strict,
            declared_elsewhere,
            base_dir: Some(".".into()),
            format: if self.json { Format::Json } else { Format::Detect },
        };
        let parsed = jobspec::parse(&name, &source, &options).map_err(Diagnostics)?;
        terminal::report(&parsed.warnings);
        Ok(JobFile { parsed, name, submission: submission(source, options) })
    }
}

fn submission(source: String, options: Options) -> JobSubmission {
    let is_json = source.trim_start_matches('\u{feff}').trim_start().starts_with('{');
    let from_env = (options.env_vars.into_iter())
        .filter_map(|(name, value)| Some((name.strip_prefix("NOMAD_VAR_")?.to_owned(), value)));
    JobSubmission {
        source,
        format: if is_json { "json" } else { "hcl2" }.into(),
        variable_flags: from_env.chain(options.vars).collect(),
        variables: options.var_files.into_iter().map(|(_, text)| text + "\n").collect(),
    }
}

impl JobFile {
    /// Applies the agent's own rules here, where a fault can be shown in its line.
    pub(crate) fn check(self) -> Result<Checked, Diagnostics> {
        match convert::to_model(&self.parsed.job) {
            Ok(accepted) => {
                terminal::report(&self.place(&accepted.warnings, Diagnostic::warning));
                Ok(Checked { job: accepted.job, file: self, warnings: accepted.warnings })
            }
            Err(problems) => Err(Diagnostics(self.place(&problems, Diagnostic::error))),
        }
    }

    fn place(&self, problems: &[Problem], new: fn(String) -> Diagnostic) -> Vec<Diagnostic> {
        let mut placed = Vec::new();
        for Problem { path, line, message, help } in problems {
            let exact = line.and_then(|line| self.parsed.locate_line(path, line));
            let diagnostic = match exact.or_else(|| self.parsed.locate(path)) {
                Some(place) => new(message.clone()).at(place),
                None => new(format!("{}: {path}: {message}", self.name)),
            };
            // One line of a file can feed several groups or tasks.
            let diagnostic = diagnostic.help(help.clone());
            if !placed.contains(&diagnostic) {
                placed.push(diagnostic);
            }
        }
        placed
    }
}

impl Checked {
    /// As in Nomad, what the file says wins over a flag.
    pub(crate) fn client(&self, given: &Connection) -> Result<Client> {
        let (written, given) = (&self.file.parsed.job, given.clone());
        let connection = Connection {
            namespace: written.namespace.clone().or(given.namespace),
            region: written.region.clone().or(given.region),
            ..given
        };
        Ok(connection.client()?)
    }

    pub(crate) fn submit(
        &self,
        client: &Client,
        check_index: Option<u64>,
    ) -> Result<RegisterResponse> {
        let request = RegisterRequest {
            job: serde_json::to_value(&self.file.parsed.job)?,
            submission: Some(self.file.submission.clone()),
            enforce_index: check_index.is_some(),
            job_modify_index: check_index.unwrap_or(0),
            ..RegisterRequest::default()
        };
        let response: RegisterResponse = (client.put(Route::new(&["jobs"]), &request))
            .with_context(|| format!("cannot submit job \"{}\"", self.job.id))?;
        self.show_new_warnings(&response.warnings);
        Ok(response)
    }

    /// `warnings` are the agent's, one a line.
    pub(crate) fn show_new_warnings(&self, warnings: &str) {
        let is_new = |line: &&str| !self.warnings.iter().any(|old| line.contains(&old.message));
        for line in warnings.lines().filter(|line| !line.is_empty()).filter(is_new) {
            terminal::warn(format_args!("Warning: {line}"));
        }
    }
}
