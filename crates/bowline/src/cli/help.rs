//! Help text, with flags written as Nomad writes them: one dash.

use clap::{Arg, ArgAction, Command};

/// A switch is given alone, or as `-name=false`.
pub(super) fn takes_value(flag: &Arg) -> bool {
    flag.get_action().takes_values() && !flag.is_require_equals_set()
}

/// `path` is such as `bowline job run`.
pub(super) fn render(command: &Command, path: &str) -> String {
    let about = command.get_long_about().or(command.get_about());
    let about = about.map(ToString::to_string).unwrap_or_default();
    if command.has_subcommands() {
        let commands: String = command.get_subcommands().map(command_line).collect();
        return format!(
            "Usage: {path} <command> [options] [arguments]\n\n  {about}\n\nCommands:{commands}\n\n\
             For a command's options, run \"{path} <command> -help\"."
        );
    }
    let usage: String = command.get_positionals().map(|arg| format!(" {}", name(arg))).collect();
    let section = |title: &str, positional: bool| {
        let args = command.get_arguments().filter(|arg| arg.is_positional() == positional);
        let entries: String = args.filter(|arg| !arg.is_hide_set()).map(entry).collect();
        if entries.is_empty() { entries } else { format!("\n\n{title}:{entries}") }
    };
    let (arguments, options) = (section("Arguments", true), section("Options", false));
    format!("Usage: {path} [options]{usage}\n\n  {about}{arguments}{options}")
}

fn command_line(command: &Command) -> String {
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    format!("\n  {:<12}{about}", command.get_name())
}

fn entry(arg: &Arg) -> String {
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let env = arg.get_env().map(|name| format!(" (or set {})", name.display()));
    format!("\n  {}\n      {help}{}", name(arg), env.unwrap_or_default())
}

fn name(arg: &Arg) -> String {
    let value = arg.get_value_names().and_then(<[_]>::first).map_or("VALUE", |name| name.as_str());
    let more = if matches!(arg.get_action(), ArgAction::Append) { "..." } else { "" };
    match arg.get_long() {
        Some(flag) if takes_value(arg) => format!("-{flag}=<{value}>"),
        Some(flag) => format!("-{flag}"),
        None if arg.is_required_set() => format!("<{value}>{more}"),
        None => format!("[{value}]{more}"),
    }
}
