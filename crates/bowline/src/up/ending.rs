//! The ways in which `up` is told to end.

use std::sync::mpsc::Sender;
use std::{io, thread};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{Event, output};

/// From here on no such signal ends the process, however often it comes.
pub(super) fn listen(events: &Sender<Event>) -> Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT]).context("cannot catch signals")?;
    let on_signal = events.clone();
    thread::spawn(move || {
        for (earlier, signal) in signals.forever().enumerate() {
            let _ = on_signal.send(Event::Interrupted(signal));
            if earlier > 0 {
                output::note("Still cleaning up; a task may take up to its kill_timeout to end");
            }
        }
    });

    // Quiet jobs would never find out by writing. With no events asked for, `poll` returns only for
    // an error or a hang-up.
    let on_close = events.clone();
    thread::spawn(move || {
        let stdout = io::stdout();
        let closed = || poll(&mut [PollFd::new(&stdout, PollFlags::empty())], None);
        if rustix::io::retry_on_intr(closed).is_ok() {
            let _ = on_close.send(Event::Interrupted(SIGPIPE));
        }
    });
    Ok(())
}
