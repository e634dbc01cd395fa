//! Checks that each command and flag in the manual exists.

use std::fs;
use std::path::Path;

use clap::Command;

use super::definition;

/// Each line of a fenced block, and each piece of inline code.
fn code(page: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    for (position, part) in page.split("```").enumerate() {
        if position % 2 == 0 {
            pieces.extend(part.split('`').skip(1).step_by(2).map(str::to_owned));
        } else if part.starts_with("sh") {
            let lines = part.lines().map(|line| line.split(" #").next().unwrap_or_default());
            pieces.extend(lines.map(str::to_owned));
        }
    }
    pieces
}

/// The words of each command. Prose often leaves `bowline` out, as in `job stop -purge`.
fn commands<'a>(root: &Command, code: &'a str) -> Vec<Vec<&'a str>> {
    let words = code.split_whitespace().map(|word| word.trim_matches(['[', ']', '(', ')', '<']));
    let words = Vec::from_iter(words);
    let of_one_program = words.split(|word| ["|", "\\|", ">", "&&"].contains(word));
    let own = |words: &[&'a str]| match *words.strip_prefix(&["sudo"]).unwrap_or(words) {
        ["bowline" | "./bowline", ref rest @ ..] | ["source", "bowline", ref rest @ ..] => {
            Some(rest.to_vec())
        }
        // A message, such as `node is not connected`.
        [_, "is", ..] => None,
        [first, second, ..] if second.starts_with(|c: char| c.is_ascii_lowercase() || c == '-') => {
            root.find_subcommand(first).map(|_| words.to_vec())
        }
        _ => None,
    };
    of_one_program.filter_map(own).collect()
}

/// The first word that `command` does not have.
fn stranger<'a>(command: &Command, words: &[&'a str]) -> Option<&'a str> {
    let (first, rest) = words.split_first()?;
    if !command.has_subcommands() {
        let names = command
            .get_arguments()
            .flat_map(|arg| arg.get_all_aliases().into_iter().flatten().chain(arg.get_long()));
        let names = Vec::from_iter(names.chain(["help"]));
        let flags = words.iter().filter(|word| word.starts_with('-'));
        let mut flags = flags.filter_map(|flag| flag.trim_start_matches('-').split('=').next());
        return flags.find(|flag| !flag.is_empty() && !names.contains(flag));
    }
    // A table gives several in one cell, and a word in capitals stands for any.
    let mut names = first.split("\\|").filter(|name| name.contains(char::is_lowercase));
    names.find_map(|name| match command.find_subcommand(name) {
        Some(inner) => stranger(inner, rest),
        None => Some(name),
    })
}

fn strangers(root: &Command, page: &str) -> Vec<String> {
    let mut found = Vec::new();
    for piece in code(page) {
        let words = commands(root, &piece).into_iter().filter_map(|it| stranger(root, &it));
        found.extend(words.map(|word| format!("{word} in `{piece}`")));
    }
    found
}

#[test]
fn a_command_or_flag_that_does_not_exist_is_found() {
    let page = "`bowline job stop -purge web`, `job walk` and `var put\\|take`.\n\
                ```sh\ncat a | sudo bowline run -now - | jq -r . # -x\n```";
    let found = strangers(&definition(), page);
    let words = Vec::from_iter(found.iter().filter_map(|it| it.split(' ').next()));
    assert_eq!(words, ["walk", "take", "now"]);
}

#[test]
fn every_command_and_flag_in_the_manual_exists() {
    let (root, top) = (definition(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
    let docs = fs::read_dir(top.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let mut found = Vec::new();
    for path in pages.chain([top.join("README.md")]) {
        let strangers = strangers(&root, &fs::read_to_string(&path).unwrap());
        found.extend(strangers.iter().map(|it| format!("{}: {it}", path.display())));
    }
    assert!(found.is_empty(), "{found:#?}");
}
