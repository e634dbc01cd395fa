//! Ending a program without waiting for the kernel.
//!
//! A process is not over until each of its threads has left the kernel and its sockets are closed,
//! which after a deletion takes tens of milliseconds. So a child does the work, and the parent ends
//! as soon as it hears the outcome.

use std::fs::File;
use std::io::{self, Read, Write};

use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

/// Runs `work` and gives its exit status, which the caller must end with at once. The work dies
/// with the caller. A process that has threads, or cannot fork, does the work itself.
pub fn in_child(work: impl FnOnce() -> u8) -> u8 {
    let Ok((mut listener, mut reporter)) = io::pipe() else { return work() };
    let parent = getpid();
    match crate::process::fork() {
        Err(_) => work(),
        Ok(None) => {
            let _ = set_parent_process_death_signal(Some(Signal::KILL));
            if getppid() != Some(parent) {
                return 1;
            }
            let status = work();
            // Whoever reads our output waits for every copy of it to close.
            let _ = io::stdout().flush();
            if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
                let _ = (dup2_stdin(&null), dup2_stdout(&null), dup2_stderr(&null));
            }
            let _ = reporter.write_all(&[status]);
            status
        }
        Ok(Some(_)) => {
            drop(reporter);
            let mut status = [0];
            listener.read_exact(&mut status).map_or(1, |()| status[0])
        }
    }
}
