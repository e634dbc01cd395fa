//! Standard output and standard error, which may be closed and may not be terminals.

use std::borrow::Cow;
use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use diagnostic::{Diagnostic, Severity};

/// What a shell reports for a program that SIGPIPE ended.
const CLOSED_PIPE: u8 = 141;

const BOLD: u8 = 1;
const RED: u8 = 31;
const YELLOW: u8 = 33;

static COLOURED: OnceLock<Coloured> = OnceLock::new();
static HAS_COMPLAINED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Default)]
struct Coloured {
    stdout: bool,
    stderr: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output")]
pub(crate) struct OutputError(#[source] io::Error);

impl OutputError {
    pub(crate) fn is_closed_pipe(&self) -> bool {
        self.0.kind() == io::ErrorKind::BrokenPipe
    }
}

/// Faults in files. Each is shown with its place.
#[derive(Debug, thiserror::Error)]
#[error("{} problems", .0.len())]
pub(crate) struct Diagnostics(pub(crate) Vec<Diagnostic>);

/// Until this is called there is no colour.
pub(crate) fn choose_colour(no_color: bool, force_color: bool) {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let choose = |terminal: bool| {
        if no_color || is_set("NOMAD_CLI_NO_COLOR") {
            false
        } else if force_color || is_set("NOMAD_CLI_FORCE_COLOR") {
            true
        } else {
            terminal && !is_set("NO_COLOR") && env::var_os("TERM").is_none_or(|term| term != "dumb")
        }
    };
    COLOURED.get_or_init(|| Coloured {
        stdout: choose(io::stdout().is_terminal()),
        stderr: choose(io::stderr().is_terminal()),
    });
}

fn coloured() -> Coloured {
    COLOURED.get().copied().unwrap_or_default()
}

fn paint(on: bool, style: u8, text: impl Display) -> String {
    if on { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_string() }
}

/// For standard output.
pub(crate) fn bold(text: &str) -> String {
    paint(coloured().stdout, BOLD, harmless(text))
}

/// Spells out control characters, which would break a table or drive the terminal.
pub(crate) fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect::<String>().into()
}

/// Writes to standard output at once, and as it is.
pub(crate) fn write(bytes: &[u8]) -> Result<(), OutputError> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(OutputError)
}

/// Writes to standard error. If that fails, there is nobody to tell.
pub(crate) fn write_stderr(bytes: &[u8]) {
    let _ = io::stderr().lock().write_all(bytes);
}

pub(crate) fn say(text: impl Display) -> Result<(), OutputError> {
    write(format!("{text}\n").as_bytes())
}

pub(crate) fn warn(text: impl Display) {
    complain(YELLOW, text);
}

pub(crate) fn error(text: impl Display) {
    complain(RED, text);
}

/// Colours the first line, which says what is wrong.
fn complain(style: u8, text: impl Display) {
    HAS_COMPLAINED.store(true, Ordering::Relaxed);
    let text = text.to_string();
    let mut lines: Vec<_> = text.split('\n').map(|line| harmless(line).into_owned()).collect();
    lines[0] = paint(coloured().stderr, style, &lines[0]);
    write_stderr((lines.join("\n") + "\n").as_bytes());
}

/// Each takes several lines, so a blank one parts it from any earlier warning or error.
pub(crate) fn report(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        if HAS_COMPLAINED.load(Ordering::Relaxed) {
            write_stderr(b"\n");
        }
        match diagnostic.severity {
            Severity::Error => error(diagnostic),
            Severity::Warning => warn(diagnostic),
        }
    }
}

/// Shows why the program ends, and gives its exit code.
pub(crate) fn fail(why: &anyhow::Error) -> ExitCode {
    if why.downcast_ref().is_some_and(OutputError::is_closed_pipe) {
        return CLOSED_PIPE.into();
    }
    match (why.downcast_ref(), why.downcast_ref::<Diagnostic>()) {
        (Some(Diagnostics(all)), _) => report(all),
        (_, Some(one)) => report(std::slice::from_ref(one)),
        _ => error(format_args!("Error: {why:#}")),
    }
    ExitCode::FAILURE
}

/// Asks a question, and reads yes or no from standard input.
pub(crate) fn confirm(question: &str) -> anyhow::Result<bool> {
    write(format!("{question} [y/N] ").as_bytes())?;
    let mut answer = String::new();
    let length =
        anyhow::Context::context(io::stdin().read_line(&mut answer), "cannot read the answer")?;
    anyhow::ensure!(length > 0, "no answer came; to be asked nothing, give -yes");
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(harmless("café\x1b[2J\r\n\u{9b}"), r"café\u{1b}[2J\r\n\u{9b}");
    }
}
