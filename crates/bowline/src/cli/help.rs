//! Help text, with flags written as Nomad writes them: one dash.

use clap::{Arg, ArgAction, Command};

/// A switch is given alone, or as `-name=false`.
pub(super) fn takes_value(flag: &Arg) -> bool {
    flag.get_action().takes_values() && !flag.is_require_equals_set()
}

/// `path` is such as `bowline job run`.
pub(super) fn render(command: &Command, path: &str) -> String {
    let about = command.get_long_about().map_or_else(|| summary(command), ToString::to_string);
    if command.has_subcommands() {
        let line = |each: &Command| format!("\n  {:<12}{}", each.get_name(), summary(each));
        let commands: String = commands(command).map(line).collect();
        return format!(
            "Usage: {path} <command> [options] [arguments]\n\n  {about}\n\nCommands:{commands}\n\n\
             For a command's options, run \"{path} <command> -help\"."
        );
    }
    let section = |title: &str, positional: bool| {
        let args = command.get_arguments().filter(|arg| arg.is_positional() == positional);
        let entries: String =
            args.map(|arg| format!("\n  {}\n      {}", name(arg), meaning(arg))).collect();
        if entries.is_empty() { entries } else { format!("\n\n{title}:{entries}") }
    };
    let (arguments, options) = (section("Arguments", true), section("Options", false));
    format!("Usage: {}\n\n  {about}{arguments}{options}", usage(command, path))
}

/// Those that are meant for people.
pub(super) fn commands(parent: &Command) -> impl Iterator<Item = &Command> {
    parent.get_subcommands().filter(|command| !command.is_hide_set())
}

/// Every command that can be run, with its path.
pub(super) fn leaves(command: &Command) -> Vec<(String, &Command)> {
    let own = command.get_name();
    if !command.has_subcommands() {
        return vec![(own.to_owned(), command)];
    }
    commands(command).flat_map(leaves).map(|(path, leaf)| (format!("{own} {path}"), leaf)).collect()
}

pub(super) fn summary(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

pub(super) fn usage(command: &Command, path: &str) -> String {
    let names: String = command.get_positionals().map(|arg| format!(" {}", name(arg))).collect();
    format!("{path} [options]{names}")
}

pub(super) fn meaning(arg: &Arg) -> String {
    let help = arg.get_help().map(ToString::to_string);
    let aliases = arg.get_all_aliases().into_iter().flatten().map(|it| format!(" (or -{it})"));
    let env = arg.get_env().map(|name| format!(" (or set {})", name.display()));
    help.into_iter().chain(aliases).chain(env).collect()
}

pub(super) fn name(arg: &Arg) -> String {
    let value = arg.get_value_names().and_then(<[_]>::first).map_or("VALUE", |name| name.as_str());
    let more = if matches!(arg.get_action(), ArgAction::Append) { "..." } else { "" };
    match arg.get_long() {
        Some(flag) if takes_value(arg) => format!("-{flag}=<{value}>"),
        Some(flag) => format!("-{flag}"),
        None if arg.is_required_set() => format!("<{value}>{more}"),
        None => format!("[{value}]{more}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(command: &Command, path: &str) {
        let text = render(command, path);
        assert!(!summary(command).is_empty(), "{path} has no summary");
        assert_eq!(command.get_all_aliases().next(), None, "{path} has a name that is not listed");
        for arg in command.get_arguments().filter(|_| !command.has_subcommands()) {
            assert!(arg.get_help().is_some(), "{path} does not explain {}", name(arg));
            for flag in arg.get_all_aliases().into_iter().flatten().chain(arg.get_long()) {
                assert!(text.contains(&format!(" -{flag}")), "{path} does not list -{flag}");
            }
        }
        commands(command).for_each(|each| check(each, &format!("{path} {}", each.get_name())));
    }

    #[test]
    fn every_word_that_is_accepted_is_listed_and_explained() {
        check(&crate::cli::definition(), "bowline");
    }
}
