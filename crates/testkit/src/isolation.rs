//! Runs one test on its own throw-away host.

use std::fmt::Debug;
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::{env, thread};

use crate::Host;

const INSIDE: &str = "BOWLINE_ISOLATED_TEST";
const SANDBOX: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/sandbox.sh");

/// Runs the calling test again inside `scripts/sandbox.sh`, and `story` only there.
pub fn isolated(story: impl FnOnce(&Host)) {
    if env::var_os(INSIDE).is_some() {
        return story(&Host::new());
    }
    crate::require("ip", "iproute2");
    let thread = thread::current();
    let test = thread.name().expect("the test runner names each thread after its test");
    let output = Command::new(SANDBOX)
        .arg(env::current_exe().expect("the test binary's path"))
        .args([test, "--exact", "--include-ignored"])
        .env(INSIDE, "1")
        .env("LIMIT", "180")
        .stdin(Stdio::null())
        .output()
        .expect("start the sandbox");
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains(" 1 passed;"),
        "failed in the sandbox ({}):\n{}{}",
        output.status,
        report.replace("test result:", "inner result:"),
        String::from_utf8_lossy(&output.stderr)
    );
}

/// The size of a long run, from the environment.
pub fn setting<T: FromStr<Err: Debug>>(name: &str, default: T) -> T {
    env::var(name).map_or(default, |text| text.parse().expect("a number"))
}
