//! What may come next on a command line, for the shells' scripts in `shells/`.

use clap::Command;

use super::help;

/// The last of `words` is the one being typed. Each line is a word, a tab and its meaning.
/// With no line, a shell offers file names.
pub(super) fn choices(root: &Command, words: &[String]) -> String {
    let Some((typed, before)) = words.split_last() else { return String::new() };
    let mut before = before.iter().skip_while(|word| *word == "help");
    let mut command = root;
    while command.has_subcommands() {
        match before.next().map(|word| command.find_subcommand(word)) {
            Some(Some(next)) => command = next,
            Some(None) => return String::new(),
            None => {
                let named = |it: &Command| (it.get_name().to_owned(), help::summary(it));
                return starting(typed, help::commands(command).map(named));
            }
        }
    }
    let flag = |word: &str| {
        let name = word.strip_prefix('-')?.trim_start_matches('-');
        command.get_arguments().find(|arg| arg.get_long() == Some(name) && help::takes_value(arg))
    };
    let values = |arg: Option<&clap::Arg>, lead: &str| {
        let values = arg.into_iter().flat_map(clap::Arg::get_possible_values);
        starting(typed, values.map(|it| (format!("{lead}{}", it.get_name()), String::new())))
    };
    let before: Vec<_> = before.collect();
    if before.iter().any(|word| *word == "--") {
        String::new()
    } else if let Some(waiting) = before.last().and_then(|word| flag(word)) {
        values(Some(waiting), "")
    } else if let Some((name, _)) = typed.split_once('=') {
        values(flag(name), &format!("{name}="))
    } else if typed.starts_with('-') {
        let flags = command.get_arguments();
        let flags =
            flags.filter_map(|arg| Some((format!("-{}", arg.get_long()?), help::meaning(arg))));
        starting(typed, flags)
    } else {
        values(command.get_positionals().next(), "")
    }
}

fn starting(typed: &str, all: impl Iterator<Item = (String, String)>) -> String {
    let matching = all.filter(|(word, _)| word.starts_with(typed));
    matching.map(|(word, meaning)| format!("{word}\t{meaning}\n")).collect()
}

#[cfg(test)]
mod tests {
    fn after(line: &str) -> Vec<String> {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let text = super::choices(&crate::cli::definition(), &words);
        text.lines().map(|line| line.split('\t').next().unwrap().to_owned()).collect()
    }

    #[test]
    fn commands_are_offered_at_each_depth() {
        assert_eq!(after("co"), ["config"]);
        assert_eq!(after("job st"), ["stop", "start", "status"]);
        assert_eq!(after("help acl policy s"), ["self"]);
        assert!(after("jbo ").is_empty());
    }

    #[test]
    fn flags_have_one_dash() {
        assert_eq!(after("job run web.hcl -va"), ["-var", "-var-file"]);
        assert_eq!(after("stop -no"), ["-no-shutdown-delay", "-no-color"]);
    }

    #[test]
    fn a_value_is_one_of_its_choices_or_is_left_to_the_shell() {
        assert_eq!(after("job restart -on-error "), ["ask", "fail"]);
        assert_eq!(after("job restart -on-error=f"), ["-on-error=fail"]);
        assert_eq!(after("generate z"), ["zsh"]);
        for line in ["job run ", "job run -var-file ", "job run -var-file=", "exec web -- ls -"] {
            assert!(after(line).is_empty(), "{line}");
        }
    }
}
