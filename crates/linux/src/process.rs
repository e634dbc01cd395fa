//! Forking, executing, and telling processes apart.

use std::ffi::{CStr, CString, c_char};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};
use std::{fs, io, ptr, thread};

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Pid, getpid};

/// How long killed processes get to go. One stuck in the kernel may never.
const DYING_TIME: Duration = Duration::from_secs(30);

/// Forks, and gives the child's id to the parent and `None` to the child.
///
/// The child may run any code, which is sound only with one thread, so more are refused.
pub fn fork() -> io::Result<Option<Pid>> {
    require_one_thread()?;
    // SAFETY: with one thread, no lock or allocator state is copied half changed.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

fn require_one_thread() -> io::Result<()> {
    // The folder has two links of its own and one for each thread.
    if fs::metadata("/proc/self/task")?.nlink() > 3 {
        return Err(io::Error::other("the process has more than one thread"));
    }
    Ok(())
}

/// Replaces this process, and so returns only an error. Unlike `execvp` it never tries a shell.
pub fn exec(program: &CStr, args: &[CString], env: &[CString]) -> Errno {
    fn pointers(strings: &[CString]) -> Vec<*const c_char> {
        strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
    }
    let (args, env) = (pointers(args), pointers(env));
    // SAFETY: both arrays end in null, and they and their strings outlive the call.
    unsafe { libc::execve(program.as_ptr(), args.as_ptr(), env.as_ptr()) };
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL)
}

/// Takes the three standard streams, points them at `/dev/null`, and closes every
/// other inherited descriptor. For the very start of `main`, before anything opens a file.
pub fn take_standard_streams() -> io::Result<(OwnedFd, OwnedFd, OwnedFd)> {
    require_one_thread()?;
    let names = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    // What came through an exec lacks close-on-exec, and all that Rust opens has it.
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: such a descriptor has no owner in this process, and no thread can race us.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == 0 {
                libc::close(fd);
            }
        }
    }
    let input = fcntl_dupfd_cloexec(io::stdin().as_fd(), 3)?;
    let output = fcntl_dupfd_cloexec(io::stdout().as_fd(), 3)?;
    let errors = fcntl_dupfd_cloexec(io::stderr().as_fd(), 3)?;
    let null = fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    Ok((input, output, errors))
}

/// Repeats `finished`, which kills processes, until it is true or they have had their time.
pub fn persist(mut finished: impl FnMut() -> bool) {
    let start = Instant::now();
    while !finished() && start.elapsed() < DYING_TIME {
        thread::sleep((start.elapsed() / 4).max(Duration::from_millis(1)));
    }
}

/// An id that changes with each boot.
pub fn boot_id() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
}

pub fn parent(pid: Pid) -> Option<Pid> {
    Pid::from_raw(stat_field(pid, 4)?.try_into().ok()?)
}

/// When a process began, in clock ticks since boot. With its id, that names it for one boot.
pub fn start_ticks(pid: Pid) -> Option<u64> {
    stat_field(pid, 22)
}

/// This process's children, adopted ones included.
pub fn children() -> Vec<Pid> {
    let own = u64::try_from(getpid().as_raw_pid()).ok();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?));
    pids.filter(|pid| stat_field(*pid, 4) == own).collect()
}

/// A field of `/proc/PID/stat`, numbered as in proc(5).
fn stat_field(pid: Pid, number: usize) -> Option<u64> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
    // The second field is the program's name in brackets, and may hold anything.
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(number - 3)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_child_is_listed_and_began_no_earlier_than_its_parent() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let pid = Pid::from_child(&child);
        assert!(children().contains(&pid));
        assert!(start_ticks(pid).unwrap() >= start_ticks(getpid()).unwrap());
        child.wait().unwrap();
    }

    #[test]
    fn a_process_with_threads_may_not_fork() {
        assert!(thread::spawn(fork).join().unwrap().is_err());
    }
}
