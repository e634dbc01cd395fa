//! `bowline generate`: the manual page, and the shells' completion scripts.

use clap::{Arg, Args as _, Command};

use super::help;
use crate::client::Connection;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum File {
    Man,
    Bash,
    Zsh,
    Fish,
}

const CLOSING: &str = r".SH EXIT STATUS
0 on success, 1 on an error, and 2 if something cannot be placed.
.B job plan
exits with 1 if there are changes, and 255 on an error.
.SH FILES
.TP
.I /etc/bowline
The configuration of the agent that systemd runs.
.TP
.I /usr/share/doc/bowline
The whole manual, and examples.
";

pub(super) fn text(file: File, root: &Command) -> String {
    match file {
        File::Man => manual(root),
        File::Bash => include_str!("shells/bowline.bash").to_owned(),
        File::Zsh => include_str!("shells/bowline.zsh").to_owned(),
        File::Fish => include_str!("shells/bowline.fish").to_owned(),
    }
}

fn manual(root: &Command) -> String {
    let connection = Connection::augment_args(Command::new("connection"));
    let entries = |command: &Command| command.get_arguments().map(entry).collect::<String>();
    format!(
        ".TH BOWLINE 1 \"\" \"Bowline {}\"\n.SH NAME\nbowline \\- {}\n\
         .SH SYNOPSIS\n.B bowline\n.I command\n[options] [arguments]\n\
         .SH OPTIONS\nA flag has one dash or two, and its value follows = or a space.\n\
         Every command takes these:\n{}\
         .SH CONNECTION OPTIONS\nEvery command that asks an agent takes these:\n{}\
         .SH COMMANDS\n{}{CLOSING}",
        env!("CARGO_PKG_VERSION"),
        escape(&help::summary(root)),
        entries(root),
        entries(&connection),
        help::leaves(root)
            .iter()
            .map(|(path, it)| section(path, it, &connection))
            .collect::<String>(),
    )
}

fn section(path: &str, command: &Command, connection: &Command) -> String {
    let is_shared = |arg: &Arg| connection.get_arguments().any(|it| entry(it) == entry(arg));
    let args = command.get_arguments().filter(|arg| !arg.is_global_set());
    let (shared, own): (Vec<_>, Vec<_>) = args.partition(|arg| is_shared(arg));
    format!(
        ".SS {}\n\\&{}.{}\n{}",
        escape(&help::usage(command, path)),
        escape(&help::summary(command)),
        if shared.is_empty() { "" } else { " It takes the connection options." },
        own.into_iter().map(entry).collect::<String>()
    )
}

fn entry(arg: &Arg) -> String {
    format!(".TP\n\\fB{}\\fR\n\\&{}\n", escape(&help::name(arg)), escape(&help::meaning(arg)))
}

/// To roff a bare dash is a hyphen, which cannot be pasted into a shell.
fn escape(text: &str) -> String {
    text.replace('\\', r"\e").replace('-', r"\-").replace('"', r"\(dq")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_each_command_with_one_dash_and_the_shared_flags_once() {
        let page = text(File::Man, &crate::cli::definition());
        assert!(page.contains("\n.SS bowline node pool apply [options] <INPUT>\n"), "{page}");
        assert!(page.contains(r"\fB\-var\-file=<") && !page.contains(r"\-\-"), "{page}");
        assert_eq!(page.matches(r"\fB\-address=").count(), 1);
        assert_eq!(page.matches(r"\fB\-no\-color").count(), 1);
    }
}
