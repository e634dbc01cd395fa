//! The agent's side: it takes up the server that it finds, or starts one on the same sockets.

use std::fs::{self, File, Permissions};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ipnet::IpNet;
use linux::cgroup::Cgroups;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, pidfd_open, pidfd_send_signal, waitid,
};

use crate::PROGRAM_NAME;
use crate::handover::{self, CONTROL, Duty, Orders};
use crate::sockets::Sockets;

/// Unlike the file's path, this stays this very program after an upgrade.
const PROGRAM: &str = "/proc/self/exe";
/// How long a server that was found has to say what it is.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Settings {
    /// This node's alone.
    pub folder: PathBuf,
    /// The bridge's IPv4 addresses, each with the prefix of the clients behind it.
    pub gateways: Vec<IpNet>,
    /// Where the host asks, on loopback.
    pub local_port: Option<u16>,
    pub cgroups: Cgroups,
    pub ends_with_agent: bool,
}

pub struct Keeper {
    folder: PathBuf,
    state: Mutex<State>,
}

struct State {
    orders: Orders,
    /// Held here too, so that queries wait for the next server if one dies.
    sockets: Vec<Sockets>,
    server: Option<Arc<OwnedFd>>,
    /// A temporary agent's server ends when this is closed.
    lifeline: Option<UnixStream>,
    is_stopped: bool,
}

impl Keeper {
    /// Has the sockets when it returns, and starts nothing. It also gives what it will not do.
    pub fn open(settings: Settings) -> io::Result<(Self, Vec<String>)> {
        let Settings { folder, gateways, local_port, cgroups, ends_with_agent } = settings;
        fs::create_dir_all(&folder)?;
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        let file = fs::metadata(PROGRAM)?;
        let program = format!("{}:{}:{}", file.dev(), file.ino(), file.mtime());
        let duty = Duty { program, gateways };

        let (server, found, mut sockets) = match meet(&folder) {
            Ok((pidfd, found, sockets)) => (Some(pidfd), found, sockets),
            Err(_) => Default::default(),
        };
        let is_gateway =
            |it: &Sockets| duty.gateways.iter().any(|net| net.addr() == it.address.ip());
        let local = local_port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let had = sockets.len();
        sockets.retain(|it| Some(it.address) == local || is_gateway(it));
        let (kept, mut warnings) = (sockets.len(), Vec::new());
        for gateway in duty.gateways.iter().map(IpNet::addr) {
            if sockets.iter().all(|it| it.address.ip() != gateway) {
                sockets.push(Sockets::bind_on_bridge(gateway)?);
            }
        }
        if let Some(local) = local.filter(|local| sockets.iter().all(|it| it.address != *local)) {
            match Sockets::bind(local) {
                Ok(bound) => sockets.push(bound),
                Err(cause) => warnings.push(format!(
                    "will not answer DNS on {local}: {cause}. Allocations on the bridge are not \
                     affected. To have it, free the port or set ports {{ dns = ... }}, and restart \
                     the agent"
                )),
            }
        }
        let is_as_wanted = found == duty && had == kept && sockets.len() == kept;
        let server = server.filter(|_| is_as_wanted).map(Arc::new);
        let orders = Orders { duty, cgroups, ends_with_agent };
        let state = State { orders, sockets, server, lifeline: None, is_stopped: false };
        Ok((Self { folder, state: Mutex::new(state) }, warnings))
    }

    /// Serves one more gateway. The running server gives way to a new one, and no query is lost.
    pub fn serve(&self, gateway: IpNet) -> io::Result<()> {
        let mut state = self.state();
        if state.is_stopped || state.orders.duty.gateways.contains(&gateway) {
            return Ok(());
        }
        let known = state.sockets.len();
        if state.sockets.iter().all(|it| it.address.ip() != gateway.addr()) {
            state.sockets.push(Sockets::bind_on_bridge(gateway.addr())?);
        }
        state.orders.duty.gateways.push(gateway);
        state.orders.duty.gateways.sort();
        if state.server.is_some()
            && let Err(cause) = self.start(&mut state)
        {
            state.orders.duty.gateways.retain(|it| *it != gateway);
            state.sockets.truncate(known);
            return Err(cause);
        }
        Ok(())
    }

    /// Where port 53 of each gateway must lead.
    pub fn on_bridge(&self) -> Vec<SocketAddr> {
        let state = self.state();
        state.sockets.iter().map(|it| it.address).filter(|it| !it.ip().is_loopback()).collect()
    }

    /// Starts a server unless the right one runs, and blocks until it ends. Tells whether another
    /// is wanted.
    pub fn run(&self) -> io::Result<bool> {
        let mut state = self.state();
        if state.is_stopped {
            return Ok(false);
        }
        let mut server = state.server.clone().map_or_else(|| self.start(&mut state), Ok)?;
        loop {
            drop(state);
            await_end(&server);
            state = self.state();
            state.server.take_if(|present| Arc::ptr_eq(present, &server));
            let Some(successor) = state.server.clone() else { return Ok(!state.is_stopped) };
            server = successor;
        }
    }

    /// Ends the server for good, and frees its ports.
    pub fn stop(&self) {
        let mut state = self.state();
        state.is_stopped = true;
        state.sockets.clear();
        state.server.take().inspect(|server| end(server));
    }

    fn start(&self, state: &mut State) -> io::Result<Arc<OwnedFd>> {
        let (ours, theirs) = UnixStream::pair()?;
        handover::send(&ours, &state.orders, Sockets::descriptors(&state.sockets))?;
        let mut child = Command::new(PROGRAM)
            .arg0(PROGRAM_NAME)
            .arg(&self.folder)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let started = handover::receive::<Option<String>>(&ours).and_then(|told| match told.0 {
            Some(failure) => Err(io::Error::other(failure)),
            None => Ok(pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?),
        });
        if started.is_err() {
            let _ = child.kill().and_then(|()| child.wait());
        }
        let server = Arc::new(started?);
        (state.server, state.lifeline) = (Some(server.clone()), Some(ours));
        Ok(server)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Asks the server that an earlier agent left for its pidfd and its sockets.
fn meet(folder: &Path) -> io::Result<(OwnedFd, Duty, Vec<Sockets>)> {
    // A socket's path has room for only 108 bytes.
    let folder = File::open(folder)?;
    let server = UnixStream::connect(linux::fs::path_of(&folder).join(CONTROL))?;
    server.set_read_timeout(Some(PATIENCE))?;
    let (duty, descriptors) = handover::receive(&server)?;
    let mut descriptors = descriptors.into_iter();
    let pidfd = descriptors.next().ok_or(io::ErrorKind::InvalidData)?;
    Ok((pidfd, duty, Sockets::from_descriptors(descriptors)?))
}

fn end(server: &OwnedFd) {
    let _ = pidfd_send_signal(server, Signal::KILL);
    await_end(server);
}

fn await_end(server: &OwnedFd) {
    let _ = retry_on_intr(|| poll(&mut [PollFd::new(server, PollFlags::IN)], None));
    // This fails for one that an earlier agent started, which init collects.
    let _ = waitid(WaitId::PidFd(server.as_fd()), WaitIdOptions::EXITED);
}
