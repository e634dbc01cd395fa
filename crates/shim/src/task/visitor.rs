//! The child of a visit: takes on all of a running task's isolation, and becomes the command.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::fs::Mode;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{chroot, fchdir, ioctl_tiocsctty, setsid, umask};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::termios::{Winsize, tcsetwinsize};
use rustix::thread::{move_into_link_name_space, set_no_new_privs};

use super::{Error, Step, assume, give_up, set_oom_score, start_program};
use crate::protocol::Started;
use crate::visit::Visit;

/// Until the caller tells its own.
const FIRST_SIZE: Winsize = Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };

/// What a task has that this process has not.
pub(crate) struct Place {
    pids: Option<File>,
    namespaces: Vec<File>,
    root: Option<File>,
    /// Such a task arranges its own mounts, and could mislead a set-uid program with them.
    has_own_users: bool,
}

impl Place {
    pub(crate) fn of(task: &Started) -> io::Result<Self> {
        let process = task.open_process()?;
        let if_other = |name: &str| -> io::Result<Option<File>> {
            let theirs = File::open(linux::fs::path_of(&process).join(name))?;
            let (found, ours) =
                (theirs.metadata()?, fs::metadata(Path::new("/proc/self").join(name))?);
            Ok(((found.dev(), found.ino()) != (ours.dev(), ours.ino())).then_some(theirs))
        };
        let mounts = if_other("ns/mnt")?;
        // Joining them sets the root to theirs, which is not the task's under `no_pivot_root`.
        let root = mounts.as_ref().map(|_| File::open(linux::fs::path_of(&process).join("root")));
        let namespaces = [if_other("ns/net")?, if_other("ns/uts")?, if_other("ns/ipc")?, mounts];
        Ok(Self {
            pids: if_other("ns/pid")?,
            namespaces: namespaces.into_iter().flatten().collect(),
            root: root.transpose()?,
            has_own_users: if_other("ns/user")?.is_some(),
        })
    }

    pub(crate) fn take_in_children(&self) -> io::Result<()> {
        self.pids.iter().try_for_each(|pids| Ok(move_into_link_name_space(pids.as_fd(), None)?))
    }

    fn enter(self) -> io::Result<()> {
        for namespace in &self.namespaces {
            move_into_link_name_space(namespace.as_fd(), None)?;
        }
        if let Some(root) = &self.root {
            fchdir(root)?;
            chroot(".")?;
        }
        if self.has_own_users {
            set_no_new_privs(true)?;
        }
        Ok(())
    }
}

pub(crate) fn visit(visit: &Visit, place: Place, agent: &UnixStream, parent: UnixStream) -> ! {
    let Err(error) = become_command(visit, place, agent, &parent);
    give_up(&error, parent)
}

fn become_command(
    visit: &Visit,
    place: Place,
    agent: &UnixStream,
    parent: &UnixStream,
) -> Result<Infallible, Error> {
    setsid().step("start a session")?;
    umask(Mode::from_raw_mode(0o022));
    visit.task.cgroups.join()?;
    set_oom_score(0)?;
    place.enter().step("join the namespaces")?;
    assume(&visit.privileges)?;
    // Made here, they are the user's own, and a terminal has a name in the task's /dev/pts.
    let far_ends = if visit.terminal { open_terminal() } else { open_pipes() };
    far_ends.and_then(|ends| send(&ends, agent)).step("connect the standard streams")?;
    start_program(&visit.program, visit.is_confined, parent)
}

fn open_terminal() -> io::Result<Vec<OwnedFd>> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let far = openpt(flags)?;
    unlockpt(&far)?;
    let near = ioctl_tiocgptpeer(&far, flags)?;
    tcsetwinsize(&near, FIRST_SIZE)?;
    ioctl_tiocsctty(&near)?;
    dup2_stdin(&near)?;
    dup2_stdout(&near)?;
    dup2_stderr(&near)?;
    Ok(vec![far.try_clone()?, far])
}

fn open_pipes() -> io::Result<Vec<OwnedFd>> {
    let pipe = || pipe_with(PipeFlags::CLOEXEC);
    let (input, output, errors) = (pipe()?, pipe()?, pipe()?);
    dup2_stdin(input.0)?;
    dup2_stdout(output.1)?;
    dup2_stderr(errors.1)?;
    Ok(vec![input.1, output.0, errors.0])
}

/// They travel with a space, which the JSON that follows may begin with.
fn send(ends: &[OwnedFd], agent: &UnixStream) -> io::Result<()> {
    let ends: Vec<_> = ends.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut extras = SendAncillaryBuffer::new(&mut space);
    extras.push(SendAncillaryMessage::ScmRights(&ends));
    sendmsg(agent, &[IoSlice::new(b" ")], &mut extras, SendFlags::empty())?;
    Ok(())
}
