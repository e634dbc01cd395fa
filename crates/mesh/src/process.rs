//! The proxy from start to end: it listens as root, and then gives up all but its own folder.

use std::fs::File;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use linux::isolation::Identity;
use rustix::net::sockopt;
use rustix::process::{DumpableBehavior, Resource, Rlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::{JoinSet, LocalSet};

use crate::admission::serve;
use crate::inbound::Door;
use crate::outbound::Balancer;
use crate::security::Current;
use crate::{Exposed, Folder, expose};

const NOBODY: u32 = 65534;
const BACKLOG: u32 = 4096;
/// The tasks have ended by the time the proxy is told to, but their last bytes may be on the way.
const DRAIN: Duration = Duration::from_secs(2);

pub(crate) fn run(folder: &Folder) -> io::Result<()> {
    rustix::thread::set_name(c"bowline-proxy")?;
    let most = rustix::process::getrlimit(Resource::Nofile).maximum;
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })?;
    let ready = File::options().read(true).write(true).open(folder.ready_pipe());
    let ready = ready.and_then(|ready| {
        rustix::process::chroot(&folder.0)?;
        std::env::set_current_dir("/").map(|()| ready)
    });
    let ready = ready.map_err(failure(format!("confine the proxy to {}", folder.0.display())))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, proxy(&ready))
}

async fn proxy(mut ready: &File) -> io::Result<()> {
    let current = Current::read(&Folder("/".into()).snapshot());
    let current = Rc::new(current.map_err(failure("read the snapshot".to_owned()))?);
    let listeners = current.get().snapshot.listeners.clone();
    let (stop, stopped) = watch::channel(());
    // None of these runs before the first wait below.
    let mut serving = JoinSet::new();
    if let Some(inbound) = listeners.inbound {
        let door = Rc::new(Door::new(current.clone(), inbound.service));
        let listener = listen_everywhere(inbound.port)?;
        serving.spawn_local(serve(listener, stopped.clone(), move |it| door.clone().admit(it)));
    }
    for upstream in listeners.upstreams {
        let listener = listen(upstream.listen)?;
        let balancer = Rc::new(Balancer::new(current.clone(), upstream));
        let forward = move |it| balancer.clone().forward(it);
        serving.spawn_local(serve(listener, stopped.clone(), forward));
    }
    for (port, paths) in listeners.exposed {
        let paths: Arc<[Exposed]> = paths.into();
        let answer = move |it| expose::answer(paths.clone(), it);
        serving.spawn_local(serve(listen_everywhere(port)?, stopped.clone(), answer));
    }
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let nobody = Identity { uid: NOBODY, gid: NOBODY, groups: Vec::new() };
    nobody.assume().map_err(failure("give up root".to_owned()))?;
    rustix::thread::set_no_new_privs(true)?;
    // Tasks of the same user must not read the key through /proc.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    ready.write_all(b"\n")?;

    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    stop.send_replace(());
    let _ = tokio::time::timeout(DRAIN, serving.join_all()).await;
    Ok(())
}

/// On both families, unless the kernel has only one.
fn listen_everywhere(port: u16) -> io::Result<TcpListener> {
    match TcpSocket::new_v6() {
        Ok(_) => listen((Ipv6Addr::UNSPECIFIED, port).into()),
        Err(_) => listen((Ipv4Addr::UNSPECIFIED, port).into()),
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        if address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket, false)?;
        }
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().map_err(failure(format!("listen on {address}")))
}

fn failure(action: String) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("cannot {action}: {cause}"))
}
