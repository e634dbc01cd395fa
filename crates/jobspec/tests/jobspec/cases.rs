//! Runs the tables in `cases/`. The answers are those of Nomad 1.11.3's `job run -output`, except
//! in `differences.txt`, which has Bowline's own.
//!
//! A case is some text, then `=> ` and either `error` or the JSON without its unset fields.
//! `## in X` says where the text goes: in a `file`, `job`, `group`, `task` or `expression`.
//! These lines set a case up, with `⏎` for a line feed:
//! `@top TEXT` (above the job), `@var NAME=VALUE`, `@env NAME=VALUE`, `@var-file NAME TEXT`,
//! `@file NAME TEXT` and `@lax`.

use std::fs;
use std::path::Path;

use jobspec::{Format, Options};
use serde_json::{Value, json};

use crate::{in_config, in_task, parse_with};

pub(crate) const TABLES: [&str; 3] = [
    include_str!("cases/expressions.txt"),
    include_str!("cases/functions.txt"),
    include_str!("cases/blocks.txt"),
];

pub(crate) struct Case<'a> {
    place: &'a str,
    lines: Vec<&'a str>,
    answer: &'a str,
}

pub(crate) fn cases(table: &str) -> Vec<Case<'_>> {
    let (mut cases, mut place, mut lines) = (Vec::new(), "file", Vec::new());
    for line in table.lines() {
        if let Some(answer) = line.strip_prefix("=> ") {
            cases.push(Case { place, lines: std::mem::take(&mut lines), answer });
        } else if let Some(next) = line.strip_prefix("## in ") {
            place = next;
        } else if !line.starts_with("## ") {
            lines.push(line);
        }
    }
    cases
}

impl Case<'_> {
    pub(crate) fn source(&self) -> String {
        let top = self.lines.iter().filter_map(|line| line.strip_prefix("@top "));
        let top: String = top.map(|text| text.replace('⏎', "\n") + "\n").collect();
        let text = self.lines.iter().filter(|line| !line.starts_with('@'));
        let text = text.copied().collect::<Vec<_>>().join("\n");
        top + &match self.place {
            "expression" => in_config(&text),
            "task" => in_task(&text),
            "group" => format!("job \"j\" {{\ngroup \"g\" {{\n{text}\n}}\n}}\n"),
            "job" => format!("job \"j\" {{\n{text}\n}}\n"),
            _ => text,
        }
    }

    fn options(&self, directory: &Path) -> Options {
        let mut options =
            Options { base_dir: Some(directory.into()), format: Format::Hcl, ..Options::default() };
        for line in self.lines.iter().filter_map(|line| line.strip_prefix('@')) {
            let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
            let pair = |separator| {
                let (name, text) = rest.split_once(separator).expect("a name and a value");
                (name.to_owned(), text.replace('⏎', "\n"))
            };
            match command {
                "var" => options.vars.push(pair('=')),
                "env" => options.env_vars.push((format!("NOMAD_VAR_{}", pair('=').0), pair('=').1)),
                "var-file" => options.var_files.push(pair(' ')),
                "lax" => options.strict = false,
                "file" => {
                    let path = directory.join(pair(' ').0);
                    fs::create_dir_all(path.with_file_name("")).expect("a scratch folder");
                    fs::write(path, pair(' ').1).expect("a scratch file");
                }
                _ => assert_eq!(command, "top"),
            }
        }
        options
    }

    fn expected(&self) -> Option<api::job::Job> {
        let answer: Value = serde_json::from_str(self.answer).ok()?;
        let in_job = |group| json!({"ID": "j", "Name": "j", "TaskGroups": [group]});
        let in_group = |task| in_job(json!({"Name": "g", "Tasks": [task]}));
        let job = match self.place {
            "expression" if answer.is_null() => in_group(json!({"Name": "t"})),
            "expression" => in_group(json!({"Name": "t", "Config": {"v": answer}})),
            "task" => in_group(answer),
            "group" => in_job(answer),
            _ => answer,
        };
        Some(api::job::from_json(job).expect("the answer is a job"))
    }

    fn fault(&self) -> Option<String> {
        let directory = tempfile::tempdir().expect("a scratch folder");
        let found =
            match (parse_with(&self.source(), &self.options(directory.path())), self.expected()) {
                (Err(_), _) if self.answer == "error" => return None,
                (Ok(parsed), Some(job)) if parsed.job == job => return None,
                (Ok(parsed), _) => without_unset(json!(parsed.job)).to_string(),
                (Err(errors), _) => errors,
            };
        Some(format!("{}\n  expected {}\n  found {found}\n", self.lines.join("\n"), self.answer))
    }
}

fn without_unset(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_unset).collect(),
        Value::Object(entries) => {
            let set = entries.into_iter().filter(|(_, value)| !value.is_null() && value != "");
            set.map(|(key, value)| (key, without_unset(value))).collect()
        }
        scalar => scalar,
    }
}

fn check(table: &str) {
    let cases = cases(table);
    let faults: Vec<_> = cases.iter().filter_map(Case::fault).collect();
    assert!(!cases.is_empty());
    assert!(faults.is_empty(), "{} cases differ:\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn expressions_evaluate_as_in_nomad() {
    check(TABLES[0]);
}

#[test]
fn functions_answer_as_in_nomad() {
    check(TABLES[1]);
}

#[test]
fn blocks_read_as_in_nomad() {
    check(TABLES[2]);
}

#[test]
fn variables_and_locals_settle_as_in_nomad() {
    check(include_str!("cases/variables.txt"));
}

#[test]
fn deliberate_differences_from_nomad_hold() {
    check(include_str!("cases/differences.txt"));
}
