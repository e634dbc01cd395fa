//! Signal state: our own, and what another process would do with a signal.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::FromRawFd;
use std::{mem, ptr};

use rustix::process::Pid;

const LAST_SIGNAL: i32 = 64;

/// Gives every signal its default action, and blocks none.
pub fn reset_all() {
    // All zeroes is the default action in the kernel's own layout, and the empty set.
    let zeroes = [0_u64; 8];
    let (none, set_size) = (ptr::null_mut::<u8>(), size_of::<u64>());
    // SAFETY: `zeroes` is larger than what either call reads, and no handler is installed.
    // These are raw calls because libc refuses to touch the two signals that it reserves.
    unsafe {
        for signal in 1..=LAST_SIGNAL {
            libc::syscall(libc::SYS_rt_sigaction, signal, zeroes.as_ptr(), none, set_size);
        }
        libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, zeroes.as_ptr(), none, set_size);
    }
}

/// Ignores the signals that a terminal, a careless `pkill` or a failed write would send.
pub fn ignore_interruptions() {
    use libc::{SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ] {
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Blocks `SIGCHLD` and `SIGTERM`, and gives a non-blocking file for [`next_event`] that is readable
/// once either has come.
pub fn child_events() -> io::Result<File> {
    // SAFETY: zeroes are a valid set, each call gets a live pointer to it, and the descriptor
    // is new, so nothing else owns it.
    unsafe {
        let mut set: libc::sigset_t = mem::zeroed();
        libc::sigaddset(&raw mut set, libc::SIGCHLD);
        libc::sigaddset(&raw mut set, libc::SIGTERM);
        libc::sigprocmask(libc::SIG_BLOCK, &raw const set, ptr::null_mut());
        match libc::signalfd(-1, &raw const set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// `SIGTERM` from init, which sends it to every process when the machine goes down.
    Shutdown,
    Other,
}

pub fn next_event(mut events: &File) -> Option<Event> {
    use libc::signalfd_siginfo as Info;
    let mut info = [0; size_of::<Info>()];
    events.read_exact(&mut info).ok()?;
    let field = |at: usize| info[at..].first_chunk().copied().map(i32::from_ne_bytes);
    let told = (field(mem::offset_of!(Info, ssi_signo))?, field(mem::offset_of!(Info, ssi_pid))?);
    Some(if told == (libc::SIGTERM, 1) { Event::Shutdown } else { Event::Other })
}

/// Sends a signal by number.
pub fn send(pid: Pid, signal: i32) -> io::Result<()> {
    // SAFETY: the call takes no pointers.
    match unsafe { libc::kill(pid.as_raw_pid(), signal) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Whether `signal` would end the process, were it not the first of a pid namespace, for which
/// the kernel drops such a signal. In doubt, no.
pub fn would_die_of(pid: Pid, signal: i32) -> bool {
    let read = |file| fs::read(format!("/proc/{}/{file}", pid.as_raw_pid()));
    let (Ok(status), Ok(call)) = (read("status"), read("syscall")) else { return false };
    // While a process is in `sigwait`, the signals that it waits for are shown as unblocked.
    let waits = call.starts_with(format!("{} ", libc::SYS_rt_sigtimedwait).as_bytes());
    !waits && is_fatal(signal) && is_unattended(&String::from_utf8_lossy(&status), signal)
}

fn is_fatal(signal: i32) -> bool {
    use libc::{SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    let harmless = [SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH];
    (1..=LAST_SIGNAL).contains(&signal) && !harmless.contains(&signal)
}

fn is_unattended(status: &str, signal: i32) -> bool {
    ["ShdPnd:", "SigBlk:", "SigIgn:", "SigCgt:"].iter().all(|name| {
        let mask = status.lines().find_map(|line| line.strip_prefix(name));
        let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        mask.is_some_and(|mask| mask & (1 << (signal - 1)) == 0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_that_is_caught_ignored_blocked_or_pending_is_attended_to() {
        let status = "ShdPnd:\t0008\nSigBlk:\t0001\nSigIgn:\t0004\nSigCgt:\t0002\n";
        let unattended: Vec<_> = (1..=5).filter(|signal| is_unattended(status, *signal)).collect();
        assert_eq!(unattended, [5]);
        assert!(!is_unattended("Name:\tgone\n", 5));
    }

    #[test]
    fn signals_that_do_not_end_a_process_are_not_fatal() {
        assert!(is_fatal(libc::SIGTERM));
        assert!(!is_fatal(libc::SIGWINCH) && !is_fatal(0) && !is_fatal(65));
    }
}
