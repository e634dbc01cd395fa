//! Reads a command line by Go's rules, as Nomad does, and hands it to clap in clap's spelling.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use clap::{Arg, ArgMatches, Command};
use diagnostic::did_you_mean;

use super::{help, unbuilt};

/// Words for one deed, since each of Nomad's commands has picked its own.
const SYNONYMS: [&[&str]; 3] = [
    &["status", "info", "get", "show", "describe"],
    &["list", "status", "ls", "ps"],
    &["delete", "purge", "stop", "remove", "rm"],
];

pub(super) enum Request {
    Run(ArgMatches),
    Help(String),
    /// The words end before they name a command; this lists the choices.
    NoCommand(String),
}

#[derive(Debug, thiserror::Error)]
#[error("{problem}\n{usage}For help, run \"{command} -help\".")]
pub(super) struct UsageError {
    problem: String,
    /// A whole line, or nothing.
    usage: String,
    command: String,
}

pub(super) fn read(
    mut root: Command,
    mut words: impl Iterator<Item = OsString>,
) -> Result<Request, UsageError> {
    let mut command = &root;
    let mut path = vec![root.get_name().to_owned()];
    let mut wants_help = false;
    while command.has_subcommands() {
        let Some(word) = words.next() else {
            let text = help::render(command, &path.join(" "));
            return Ok(if wants_help { Request::Help(text) } else { Request::NoCommand(text) });
        };
        let name = match &*word.to_string_lossy() {
            "help" | "-h" | "-help" | "--help" => {
                wants_help = true;
                continue;
            }
            "-v" | "-version" | "--version" if path.len() == 1 => "version".to_owned(),
            name => name.to_owned(),
        };
        command = command.find_subcommand(&name).ok_or_else(|| UsageError {
            problem: unknown_command(command, &path, &name),
            usage: String::new(),
            command: path.join(" "),
        })?;
        path.push(name);
    }
    let usage = format!("Usage: {}\n", help::usage(command, &path.join(" ")));
    let misuse = |problem| UsageError { problem, usage: usage.clone(), command: path.join(" ") };
    let rest = respell(command, &path, words).map_err(misuse)?;
    let Some(rest) = rest.filter(|_| !wants_help) else {
        return Ok(Request::Help(help::render(command, &path.join(" "))));
    };
    let line = path.iter().map(OsString::from).chain(rest);
    root.try_get_matches_from_mut(line).map(Request::Run).map_err(|error| misuse(reword(&error)))
}

/// Gives a command's flags as `--name=value`, then `--` and its arguments; `None` asks for help.
fn respell(
    command: &Command,
    path: &[String],
    mut words: impl Iterator<Item = OsString>,
) -> Result<Option<Vec<OsString>>, String> {
    let (mut flags, mut arguments) = (Vec::new(), vec![OsString::from("--")]);
    while let Some(word) = words.next() {
        if word == "--" {
            arguments.extend(words.by_ref());
        } else if let Some((name, value)) = split_flag(&word) {
            if name == "h" || name == "help" {
                return Ok(None);
            }
            let is_named = |arg: &&Arg| {
                let mut names = arg.get_all_aliases().into_iter().flatten().chain(arg.get_long());
                names.any(|it| it == name)
            };
            let flag = (command.get_arguments().find(is_named))
                .ok_or_else(|| unknown_flag(command, path, &name))?;
            let mut spelt = OsString::from(format!("--{name}"));
            if help::takes_value(flag) {
                let value = value.map(OsString::from).or_else(|| words.next());
                spelt.push("=");
                spelt.push(value.ok_or_else(|| format!("the flag -{name} needs a value"))?);
                flags.push(spelt);
            } else {
                let on = value.map_or(Some(true), truth);
                let on = on.ok_or_else(|| format!("the flag -{name} takes only true or false"))?;
                switch(&mut flags, flag, spelt, on);
            }
        } else if is_configuration(command, &word) {
            return Err(format!(
                "unexpected argument {word:?}. Did you mean \"-config {}\"?",
                word.display()
            ));
        } else {
            arguments.push(word);
            // What follows is another program's command line.
            if command.get_positionals().any(Arg::is_trailing_var_arg_set) {
                arguments.extend(words.by_ref());
            }
        }
    }
    Ok(Some([flags, arguments].concat()))
}

/// A file that was given without its flag.
fn is_configuration(command: &Command, word: &OsStr) -> bool {
    command.get_positionals().next().is_none()
        && command.get_arguments().any(|arg| arg.get_long() == Some("config"))
        && Path::new(word).exists()
}

/// `-name`, `--name` or `-name=value`. A lone dash, and a negative number, are arguments.
fn split_flag(word: &OsStr) -> Option<(String, Option<&OsStr>)> {
    let body = word.as_bytes().strip_prefix(b"-");
    let body = body.filter(|body| body.first().is_some_and(|first| !first.is_ascii_digit()))?;
    let mut parts = body.strip_prefix(b"-").unwrap_or(body).splitn(2, |byte| *byte == b'=');
    Some((String::from_utf8_lossy(parts.next()?).into_owned(), parts.next().map(OsStr::from_bytes)))
}

fn truth(value: &OsStr) -> Option<bool> {
    match value.to_str()? {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// The last mention of a switch wins.
fn switch(flags: &mut Vec<OsString>, flag: &Arg, mut spelt: OsString, on: bool) {
    if flag.is_require_equals_set() {
        spelt.push(format!("={on}"));
        flags.push(spelt);
    } else {
        flags.retain(|earlier| *earlier != spelt);
        flags.extend(on.then_some(spelt));
    }
}

fn unknown_command(parent: &Command, path: &[String], name: &str) -> String {
    let full = [&path[1..], &[name.to_owned()]].concat().join(" ");
    if name.starts_with('-') {
        format!("put the flag {name} after the command's name")
    } else if unbuilt::is_command(&path[1..].join(" "), name) {
        format!("Nomad's command {full:?} is not supported by Bowline yet")
    } else {
        let names = Vec::from_iter(help::commands(parent).map(Command::get_name));
        let mut alike = SYNONYMS.into_iter().filter(|words| words.contains(&name)).flatten();
        let alike =
            alike.find(|word| names.contains(word)).map(|it| format!("Did you mean {it:?}?"));
        let help = (alike.or_else(|| did_you_mean(name, names.iter().copied())))
            .unwrap_or_else(|| format!("Use one of: {}.", names.join(", ")));
        format!("unknown command {full:?}. {help}")
    }
}

fn unknown_flag(command: &Command, path: &[String], name: &str) -> String {
    if unbuilt::is_flag(&path[1..].join(" "), name) {
        return format!("Nomad's flag -{name} is not supported by Bowline yet");
    }
    let flags = command.get_arguments().filter_map(Arg::get_long);
    let flags: Vec<_> = flags.map(|flag| format!("-{flag}")).collect();
    let near = did_you_mean(&format!("-{name}"), flags.iter().map(String::as_str));
    format!("unknown flag -{name}. {}", near.unwrap_or_default()).trim_end().to_owned()
}

/// The first paragraph of clap's message, with flags in one dash.
fn reword(error: &clap::Error) -> String {
    let text = error.to_string();
    let first = text.split("\n\n").next().unwrap_or_default();
    first.trim_start_matches("error: ").trim_end().replace("'--", "'-").replace("  --", "  -")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(line: &str) -> Result<Request, UsageError> {
        read(crate::cli::definition(), line.split_whitespace().map(OsString::from))
    }

    fn run_flags(rest: &str) -> ArgMatches {
        let Ok(Request::Run(matches)) = request(&format!("run {rest}")) else { panic!("{rest}") };
        matches.subcommand_matches("run").unwrap().clone()
    }

    fn problem(line: &str) -> String {
        request(line).err().unwrap().problem
    }

    #[test]
    fn a_value_follows_an_equals_sign_or_a_space_after_one_dash_or_two() {
        let flags = run_flags("-var a=1 --var=b=2 - -var=c=-3 --var -d=4");
        let vars = flags.get_many::<(String, String)>("vars").unwrap();
        let vars: Vec<_> = vars.map(|(name, value)| format!("{name}:{value}")).collect();
        assert_eq!(vars, ["a:1", "b:2", "c:-3", "-d:4"]);
    }

    #[test]
    fn the_last_mention_of_a_switch_wins() {
        assert!(run_flags("-detach=false -detach f").get_flag("detach"));
        assert!(!run_flags("-detach --detach=0 f").get_flag("detach"));
        assert!(run_flags("f").get_flag("hcl2_strict"));
        assert!(run_flags("-hcl2-strict=false -hcl2-strict f").get_flag("hcl2_strict"));
        assert!(!run_flags("-hcl2-strict=F f").get_flag("hcl2_strict"));
    }

    #[test]
    fn after_two_dashes_everything_is_an_argument() {
        assert!(!run_flags("-- -detach").get_flag("detach"));
    }

    #[test]
    fn a_negative_number_is_an_argument() {
        assert!(matches!(request("job scale web -1"), Ok(Request::Run(_))));
        assert!(problem("job revert web -1").starts_with("invalid value '-1' for '<VERSION>'"));
    }

    #[test]
    fn a_slip_gets_the_nearest_word() {
        assert_eq!(
            problem("job stauts"),
            r#"unknown command "job stauts". Did you mean "status"?"#
        );
        assert_eq!(problem("stop -prge x"), r#"unknown flag -prge. Did you mean "-purge"?"#);
    }

    #[test]
    fn another_word_for_a_command_gets_ours_and_any_other_gets_them_all() {
        for (line, ours) in [
            ("ps", "status"),
            ("job list", "status"),
            ("var delete", "purge"),
            ("service status", "info"),
        ] {
            assert!(problem(line).ends_with(&format!("Did you mean {ours:?}?")), "{line}");
        }
        assert!(problem("service restart").ends_with("Use one of: list, info."));
    }

    #[test]
    fn a_wrong_argument_gets_the_usage() {
        for line in ["job revert web", "job revert web 1 2", "job revert -version 1 web"] {
            let shown = request(line).err().unwrap().to_string();
            assert!(
                shown.contains("\nUsage: bowline job revert [options] <JOB> <VERSION>\n"),
                "{shown}"
            );
        }
        for line in ["agent /etc", "doctor /etc"] {
            assert!(problem(line).ends_with(r#"Did you mean "-config /etc"?"#), "{line}");
        }
    }

    #[test]
    fn what_only_nomad_has_is_refused_by_name() {
        assert!(problem("job tag f").contains(r#""job tag" is not supported"#));
        assert!(problem("run -preserve-counts f").contains("-preserve-counts is not supported"));
        assert!(problem("acl token create -role-id=x").contains("-role-id is not supported"));
    }

    #[test]
    fn a_bad_value_names_its_flag_with_one_dash() {
        assert_eq!(problem("run f -address"), "the flag -address needs a value");
        assert_eq!(problem("run -detach=maybe f"), "the flag -detach takes only true or false");
        assert!(problem("run -check-index x f").contains("'-check-index"));
    }

    #[test]
    fn help_shows_flags_with_one_dash() {
        for line in ["job run -h", "job run --help", "help job run"] {
            let Ok(Request::Help(text)) = request(line) else { panic!("{line}") };
            assert!(text.contains("\n  -var=<NAME=VALUE>\n") && !text.contains("--"), "{text}");
        }
    }
}
