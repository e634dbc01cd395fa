//! Real packets: a server that says who it is and whom it sees, and clients for it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::net::Shutdown;

/// For an answer that should come.
const PATIENCE: Duration = Duration::from_secs(20);
/// For an answer that should not.
const QUIET: Duration = Duration::from_millis(250);

/// Runs `work` on a thread inside `/run/netns/NAME`. Sockets that it opens stay inside.
pub fn in_namespace<T: Send>(name: &str, work: impl FnOnce() -> T + Send) -> T {
    let namespace = File::open(format!("/run/netns/{name}")).expect("open the namespace");
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            rustix::thread::move_into_link_name_space(namespace.as_fd(), None).expect("enter it");
            work()
        });
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// An address of either family, with a port.
pub fn endpoint(address: impl ToString, port: u16) -> SocketAddr {
    SocketAddr::new(address.to_string().parse().expect("an IP address"), port)
}

/// What an [`Echo`] replies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub label: String,
    /// The client's address, as the server saw it.
    pub client: IpAddr,
}

impl Answer {
    /// Reads one from a UDP socket.
    pub fn receive(socket: &UdpSocket) -> io::Result<Self> {
        let mut buffer = [0; 256];
        let length = socket.recv(&mut buffer)?;
        Self::parse(&String::from_utf8_lossy(&buffer[..length]))
    }

    fn parse(text: &str) -> io::Result<Self> {
        let (label, client) = text.trim().rsplit_once(' ').ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { label: label.into(), client: client.parse().map_err(io::Error::other)? })
    }
}

/// Replies `LABEL CLIENT_ADDRESS` to each TCP connection and UDP datagram, until it is dropped.
pub struct Echo {
    server: Arc<Server>,
    threads: Vec<JoinHandle<()>>,
}

struct Server {
    label: String,
    tcp: TcpListener,
    udp: UdpSocket,
    stopped: AtomicBool,
}

impl Echo {
    /// Listens on every address of both families, in the calling thread's namespace.
    pub fn start(label: &str, port: u16) -> Self {
        Self::on(label, (Ipv6Addr::UNSPECIFIED, port).into())
    }

    pub fn on(label: &str, address: SocketAddr) -> Self {
        let server = Arc::new(Server {
            label: label.into(),
            tcp: TcpListener::bind(address).expect("bind the TCP port"),
            udp: UdpSocket::bind(address).expect("bind the UDP port"),
            stopped: AtomicBool::new(false),
        });
        let threads = [Server::serve_tcp, Server::serve_udp].map(|serve| {
            let server = Arc::clone(&server);
            thread::spawn(move || {
                while !server.stopped.load(Ordering::SeqCst) {
                    // One client's trouble is not the next one's.
                    let _ = serve(&server);
                }
            })
        });
        Self { server, threads: threads.into() }
    }
}

impl Server {
    fn reply(&self, client: SocketAddr) -> String {
        format!("{} {}\n", self.label, client.ip().to_canonical())
    }

    fn serve_tcp(&self) -> io::Result<()> {
        let (mut stream, client) = self.tcp.accept()?;
        stream.write_all(self.reply(client).as_bytes())
    }

    fn serve_udp(&self) -> io::Result<()> {
        // A socket that was shut down gives no sender, which std would not accept.
        let (_, _, client) =
            rustix::net::recvfrom(&self.udp, &mut [0; 256], rustix::net::RecvFlags::empty())?;
        let client = SocketAddr::try_from(client.ok_or(io::ErrorKind::NotConnected)?)?;
        self.udp.send_to(self.reply(client).as_bytes(), client).map(drop)
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        self.server.stopped.store(true, Ordering::SeqCst);
        // This wakes the threads, although it reports that the sockets are not connected.
        for socket in [self.server.tcp.as_fd(), self.server.udp.as_fd()] {
            let _ = rustix::net::shutdown(socket, Shutdown::Read);
        }
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

pub fn ask_tcp(server: SocketAddr) -> io::Result<Answer> {
    tcp(server, PATIENCE)
}

/// Sends a single datagram.
fn ask_udp(server: SocketAddr) -> io::Result<Answer> {
    udp(server, PATIENCE)
}

/// Requires the same answer over UDP and TCP.
#[track_caller]
pub fn ask(server: SocketAddr) -> Answer {
    let [udp, tcp] = [ask_udp(server), ask_tcp(server)];
    match (udp, tcp) {
        (Ok(udp), Ok(tcp)) if udp == tcp => tcp,
        (udp, tcp) => panic!("{server} gave {udp:?} over UDP and {tcp:?} over TCP"),
    }
}

/// Whether neither protocol brings an answer.
pub fn is_silent(server: SocketAddr) -> bool {
    udp(server, QUIET).is_err() && tcp(server, QUIET).is_err()
}

fn tcp(server: SocketAddr, patience: Duration) -> io::Result<Answer> {
    let mut stream = TcpStream::connect_timeout(&server, patience)?;
    stream.set_read_timeout(Some(patience))?;
    let mut text = String::new();
    stream.read_to_string(&mut text)?;
    Answer::parse(&text)
}

fn udp(server: SocketAddr, patience: Duration) -> io::Result<Answer> {
    let socket = UdpSocket::bind(if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect(server)?;
    socket.set_read_timeout(Some(patience))?;
    socket.send(b"?")?;
    Answer::receive(&socket)
}
