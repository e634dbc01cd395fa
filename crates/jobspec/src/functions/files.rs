//! Paths and files. Without a base directory, nothing here looks at the machine.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;

use super::encoding::{BASE64, utf8};
use super::{Arguments, Function, function};
use crate::limits::{Budget, check_depth};
use crate::problem::{Problem, Result, quoted};
use crate::source::read_limited;
use crate::value::{SequenceKind, Value};

/// The work of looking at one file.
const VISIT: usize = 1024;

pub(super) const FUNCTIONS: &[Function] = &[
    function("abspath", 1..=1, abspath),
    function("basename", 1..=1, |a| Ok(basename(&a.text(0)?).into())),
    function("dirname", 1..=1, |a| Ok(clean(a.text(0)?.trim_end_matches(|c| c != '/')).into())),
    function("file", 1..=1, |a| utf8(read(a)?)),
    function("filebase64", 1..=1, |a| Ok(BASE64.encode(read(a)?).into())),
    function("fileexists", 1..=1, fileexists),
    function("fileset", 2..=2, fileset),
    function("pathexpand", 1..=1, |a| Ok(base_dir(a).and(expand_home(&a.text(0)?))?.into())),
];

fn base_dir<'a>(arguments: &Arguments<'a>) -> Result<&'a Path> {
    arguments.budget.spend(VISIT)?;
    arguments.base_dir.ok_or_else(|| {
        Problem::new("file functions are switched off here")
            .help("A server never reads its own disk for a job. Use \"bowline job run\".")
    })
}

fn basename(path: &str) -> &str {
    let last = path.rsplit('/').find(|name| !name.is_empty());
    last.unwrap_or(if path.is_empty() { "." } else { "/" })
}

/// Resolves `.` and `..` by their spelling alone.
fn clean(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut names = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name != ".." || (names.pop_if(|last| *last != "..").is_none() && !rooted) {
            names.push(name);
        }
    }
    match names.join("/") {
        joined if rooted => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}

fn expand_home(path: &str) -> Result<String> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.to_owned()) };
    if !rest.is_empty() && !rest.starts_with('/') {
        return Err(Problem::new("another user's home directory cannot be expanded"));
    }
    let home = std::env::home_dir().ok_or_else(|| Problem::new("there is no home directory"))?;
    Ok(clean(&format!("{}{rest}", home.display())))
}

fn failed(path: &Path, error: &io::Error) -> Problem {
    Problem::new(format!("cannot read {}: {error}", path.display()))
}

fn abspath(arguments: &Arguments) -> Result<Value> {
    let path = base_dir(arguments)?.join(".").join(&*arguments.text(0)?);
    let absolute = std::path::absolute(&path).map_err(|error| failed(&path, &error))?;
    Ok(clean(&absolute.to_string_lossy()).into())
}

fn resolve(arguments: &Arguments) -> Result<PathBuf> {
    let path = base_dir(arguments)?.join(expand_home(&arguments.text(0)?)?);
    Ok(clean(&path.to_string_lossy()).into())
}

fn read(arguments: &Arguments) -> Result<Vec<u8>> {
    let path = resolve(arguments)?;
    File::open(&path).and_then(read_limited).map_err(|error| failed(&path, &error))
}

fn fileexists(arguments: &Arguments) -> Result<Value> {
    let path = resolve(arguments)?;
    match fs::metadata(&path) {
        Ok(found) if found.is_file() => Ok(true.into()),
        Ok(_) => Err(Problem::new(format!("{} is not a regular file", path.display()))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false.into()),
        Err(error) => Err(failed(&path, &error)),
    }
}

fn fileset(arguments: &Arguments) -> Result<Value> {
    let (root, pattern) = (resolve(arguments)?, clean(arguments.text(1)?.trim_start_matches('/')));
    // Only the directory that the pattern spells out is searched, and only as deep as it can match.
    let literal = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    let start = literal.trim_end_matches(|c| c != '/');
    let levels = if pattern.contains("**") {
        usize::MAX
    } else {
        pattern[start.len()..].matches('/').count()
    };
    let glob = regexp::Regexp::new(&glob_as_regex(&pattern))
        .map_err(|_| Problem::new(format!("the pattern {} is not valid", quoted(&pattern))))?;
    let mut files = Vec::new();
    walk(&root, start, levels, arguments.budget, &mut files)?;
    files.retain(|file| glob.is_match(file));
    Ok(Value::sequence(SequenceKind::Set, files.into_iter().map(Value::from).collect()))
}

fn walk(
    root: &Path,
    inside: &str,
    levels: usize,
    budget: &Budget,
    files: &mut Vec<String>,
) -> Result<()> {
    check_depth(inside.matches('/').count())?;
    let directory = root.join(inside);
    let entries = match fs::read_dir(&directory) {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            return Ok(());
        }
        other => other.map_err(|error| failed(&directory, &error))?,
    };
    for entry in entries {
        budget.spend(VISIT)?;
        let entry = entry.map_err(|error| failed(&directory, &error))?;
        let name = format!("{inside}{}", entry.file_name().to_string_lossy());
        if entry.path().is_file() {
            files.push(name);
        } else if levels > 0 && entry.path().is_dir() {
            walk(root, &(name + "/"), levels - 1, budget, files)?;
        }
    }
    Ok(())
}

fn glob_as_regex(glob: &str) -> String {
    let (mut regex, mut rest) = ("(?s)^".to_owned(), glob);
    let (mut in_class, mut in_braces) = (false, 0_usize);
    while let Some(c) = rest.chars().next() {
        let literal = |c: char| regexp::escape(c.encode_utf8(&mut [0; 4]));
        let (length, piece) = match (c, rest[c.len_utf8()..].chars().next()) {
            ('\\', Some(next)) => (1 + next.len_utf8(), literal(next)),
            (']' | '-' | '^', _) if in_class => (1, c.to_string()),
            _ if in_class => (c.len_utf8(), literal(c)),
            ('*', Some('*')) if rest.starts_with("**/") => (3, "(?:.*/)?".to_owned()),
            ('*', Some('*')) if rest == "**" => (2, ".*".to_owned()),
            ('*', _) => (1, "[^/]*".to_owned()),
            ('?', _) => (1, "[^/]".to_owned()),
            ('[', _) => (1, "[".to_owned()),
            ('{', _) => (1, "(?:".to_owned()),
            (',', _) if in_braces > 0 => (1, "|".to_owned()),
            ('}', _) if in_braces > 0 => (1, ")".to_owned()),
            _ => (c.len_utf8(), literal(c)),
        };
        match c {
            '[' | ']' => in_class = c == '[',
            '{' if !in_class => in_braces += 1,
            '}' if !in_class => in_braces = in_braces.saturating_sub(1),
            _ => {}
        }
        regex.push_str(&piece);
        rest = &rest[length..];
    }
    regex + "$"
}
