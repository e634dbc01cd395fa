//! The `lifecycle` and `action` blocks, and `leader`.

use std::collections::BTreeSet;

use model::{Action, Hook, Lifecycle, Task};

use super::field::{Field, given};
use crate::job as wire;

const MAX_ACTIONS: usize = 100;
const MAX_ACTION_NAME: usize = 128;

pub(super) fn read(lifecycle: &Option<wire::Lifecycle>, at: &Field) -> Option<Lifecycle> {
    let wire::Lifecycle { hook, sidecar } = given(lifecycle)?;
    let hook = at.key("Hook").word("lifecycle hook", hook);
    if *sidecar && hook == Hook::Poststop {
        let message = "`sidecar` has no effect on a poststop task, which runs once";
        at.key("Sidecar").warn(message, "Remove it.".to_owned());
    }
    Some(Lifecycle { hook, sidecar: *sidecar && hook != Hook::Poststop })
}

pub(super) fn write(lifecycle: Lifecycle) -> wire::Lifecycle {
    wire::Lifecycle { hook: lifecycle.hook.to_string(), sidecar: lifecycle.sidecar }
}

/// `at` is the group's list of tasks, all of which could be read.
pub(super) fn check_roles(tasks: &[Task], at: &Field) {
    if !tasks.is_empty() && tasks.iter().all(|task| task.lifecycle.is_some()) {
        let cure = "Remove the `lifecycle` block of the task that the others serve.";
        at.item(0).key("Lifecycle").error("the group has no main task", cure.to_owned());
    }
    for (position, _) in tasks.iter().enumerate().filter(|(_, task)| task.leader).skip(1) {
        at.item(position).key("Leader").error("only one task of a group may be the leader", None);
    }
}

pub(super) fn read_actions(actions: &[wire::Action], at: &Field) -> Vec<Action> {
    let mut names = BTreeSet::new();
    let read = |(wire::Action { name, command, args }, at): (&wire::Action, Field)| {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if !is_plain || !(1..=MAX_ACTION_NAME).contains(&name.len()) {
            let rule = format!("Use up to {MAX_ACTION_NAME} letters, digits and dashes.");
            at.key("Name").error(format!("{name:?} cannot be the name of an action"), rule);
        }
        at.key("Name").unique("action name", name, &mut names);
        if command.is_empty() {
            at.error(format!("the action {name:?} has no `command`"), None);
        }
        let text = |key, text: &String| at.key(key).text(text).raw().to_owned();
        let args = args.iter().map(|arg| text("Args", arg)).collect();
        Action { name: name.clone(), command: text("Command", command), args }
    };
    at.items("actions", actions, MAX_ACTIONS).into_iter().map(read).collect()
}

pub(super) fn write_action(action: &Action) -> wire::Action {
    let Action { name, command, args } = action.clone();
    wire::Action { name, command, args }
}
