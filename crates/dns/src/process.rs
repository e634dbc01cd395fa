//! The server's life, from leaving the agent to giving way to the next.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use linux::isolation::Identity;
use linux::signal::{self, Event};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::retry_on_intr;
use rustix::process::{PidfdFlags, geteuid, getpid, pidfd_open, setsid};

use crate::handover::{self, CONTROL, Duty, Orders};
use crate::serve::Server;
use crate::sockets::Sockets;
use crate::zone::Zone;

const NOBODY: u32 = 65534;
/// How long a server that was replaced goes on with what it had taken.
const LAST_ORDERS: Duration = Duration::from_secs(15);

pub(crate) fn main() -> ExitCode {
    let Ok((agent, ..)) = linux::process::take_standard_streams() else { return ExitCode::FAILURE };
    let agent = UnixStream::from(agent);
    let started = Process::start(&agent);
    let _ = handover::send(&agent, &started.as_ref().err().map(ToString::to_string), []);
    started.and_then(|it| it.run(&agent)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

struct Process {
    server: Arc<Server>,
    sockets: Vec<Sockets>,
    duty: Duty,
    ends_with_agent: bool,
    pidfd: OwnedFd,
    control: UnixListener,
    control_inode: u64,
    folder_changes: File,
    signals: File,
}

impl Process {
    fn start(agent: &UnixStream) -> io::Result<Self> {
        setsid()?;
        signal::reset_all();
        signal::ignore_interruptions();
        let signals = signal::child_events()?;
        // Having come from /proc/self/exe, it would be listed as "exe".
        rustix::thread::set_name(c"bowline-dns")?;
        let (Orders { duty, cgroups, ends_with_agent }, descriptors) = handover::receive(agent)?;
        let sockets = Sockets::from_descriptors(descriptors.into_iter())?;
        cgroups.join_shims().map_err(io::Error::other)?;
        // Without root, the folders above it cannot be entered.
        env::set_current_dir(env::args_os().nth(1).unwrap_or_default())?;

        let draft = format!("{CONTROL}.new");
        let _ = fs::remove_file(&draft);
        let control = UnixListener::bind(&draft)?;
        control.set_nonblocking(true)?;
        fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
        let control_inode = fs::metadata(&draft)?.ino();
        let folder_changes = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&folder_changes, ".", WatchFlags::MOVED_TO | WatchFlags::DELETE)?;
        let pidfd = pidfd_open(getpid(), PidfdFlags::empty())?;
        // The server before this one retires now. Queries wait in the sockets meanwhile.
        fs::rename(&draft, CONTROL)?;
        if geteuid().is_root() {
            match (Identity { uid: NOBODY, gid: NOBODY, groups: Vec::new() }).assume() {
                // A user namespace may have no other user.
                Err(_) if !has_all_users() => {}
                outcome => outcome?,
            }
        }
        rustix::thread::set_no_new_privs(true)?;
        Ok(Self {
            server: Server::new(duty.gateways.clone()),
            sockets,
            duty,
            ends_with_agent,
            pidfd,
            control,
            control_inode,
            folder_changes: folder_changes.into(),
            signals,
        })
    }

    fn run(self, agent: &UnixStream) -> io::Result<()> {
        let own = [self.folder_changes.as_fd(), self.control.as_fd(), self.signals.as_fd()];
        let all = own.into_iter().chain(Sockets::descriptors(&self.sockets));
        let all = all.chain(self.ends_with_agent.then(|| agent.as_fd()));
        let mut polled: Vec<_> =
            all.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
        // Its own renaming of the control socket is the first change, so the zone is read at once.
        loop {
            retry_on_intr(|| poll(&mut polled, None))?;
            let mut events = polled.iter().map(|it| !it.revents().is_empty());
            let mut is_ready = || events.next().unwrap_or(false);
            if is_ready() && !self.follow_folder() {
                break;
            }
            if is_ready() {
                self.greet();
            }
            if is_ready() && signal::next_event(&self.signals) == Some(Event::Shutdown) {
                return Ok(());
            }
            for Sockets { udp, tcp, .. } in &self.sockets {
                if is_ready() {
                    self.server.take_datagram(udp);
                }
                if is_ready() {
                    self.server.take_connection(tcp);
                }
            }
            if is_ready() {
                return Ok(());
            }
        }
        let retired = Instant::now();
        while !self.server.is_idle() && retired.elapsed() < LAST_ORDERS {
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Tells whether this is still the folder's server.
    fn follow_folder(&self) -> bool {
        while (&self.folder_changes).read(&mut [0; 4096]).is_ok_and(|length| length > 0) {}
        if let Some(zone) = Zone::read(Path::new(".")) {
            self.server.set_zone(zone);
        }
        fs::metadata(CONTROL).is_ok_and(|it| it.ino() == self.control_inode)
    }

    fn greet(&self) {
        let Ok((agent, _)) = self.control.accept() else { return };
        let descriptors =
            [self.pidfd.as_fd()].into_iter().chain(Sockets::descriptors(&self.sockets));
        let _ = handover::send(&agent, &self.duty, descriptors);
    }
}

fn has_all_users() -> bool {
    fs::read_to_string("/proc/self/uid_map").map_or(true, |map| map.contains("4294967295"))
}
