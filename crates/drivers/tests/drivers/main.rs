//! Both drivers on the real kernel, each test on a throw-away host.

#![allow(clippy::unwrap_used)]

mod exec;
mod failures;
mod harness;
mod lifecycle;
mod logs;
mod raw_exec;
mod recovery;
mod visits;

use std::process::ExitCode;
use std::thread;

use libtest_mimic::{Arguments, Failed, Trial};

/// Lists a module's tests. One that is left out fails the build as dead code.
#[macro_export]
macro_rules! stories {
    ($($name:ident),* $(,)?) => {
        pub(crate) const STORIES: &[$crate::Story] = &[$((stringify!($name), $name)),*];
    };
}

type Story = (&'static str, fn(&mut harness::Node));

fn main() -> ExitCode {
    if let Some(code) = shim::dispatch() {
        return code;
    }
    let modules = [
        ("exec", exec::STORIES),
        ("failures", failures::STORIES),
        ("lifecycle", lifecycle::STORIES),
        ("logs", logs::STORIES),
        ("raw_exec", raw_exec::STORIES),
        ("recovery", recovery::STORIES),
        ("visits", visits::STORIES),
    ];
    let trials = modules
        .iter()
        .flat_map(|(module, stories)| stories.iter().map(|story| trial(module, *story)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn trial(module: &str, (name, story): Story) -> Trial {
    let name = format!("{module}::{name}");
    // `isolated` finds the test to run again by the thread's name.
    let thread = thread::Builder::new().name(name.clone());
    Trial::test(name, move || {
        let test =
            thread.spawn(move || testkit::isolated(|host| story(&mut harness::Node::new(host))))?;
        test.join().map_err(|_| Failed::without_message())
    })
}
