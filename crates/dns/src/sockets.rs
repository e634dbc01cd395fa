//! The sockets that the server listens on. They outlast any one process.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, listen, socket_with, sockopt};

/// Above the ports that the kernel and the scheduler hand out. Keeping to one lets the flows that
/// conntrack knows reach a server that had to start afresh.
const BRIDGE_PORT: u16 = 61053;
const ATTEMPTS: usize = 8;
const BACKLOG: i32 = 1024;

/// UDP and TCP on one IPv4 address and port.
pub(crate) struct Sockets {
    pub address: SocketAddr,
    pub udp: Arc<UdpSocket>,
    pub tcp: TcpListener,
}

impl Sockets {
    /// The address need not be there yet.
    pub(crate) fn bind(address: SocketAddr) -> io::Result<Self> {
        let open = |kind, address: SocketAddr| -> io::Result<OwnedFd> {
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let socket = socket_with(AddressFamily::INET, kind, flags, None)?;
            sockopt::set_ip_freebind(&socket, true)?;
            // With UDP it would let two programs share the port.
            sockopt::set_socket_reuseaddr(&socket, kind == SocketType::STREAM)?;
            bind(&socket, &address)?;
            Ok(socket)
        };
        let udp = UdpSocket::from(open(SocketType::DGRAM, address)?);
        let tcp = open(SocketType::STREAM, udp.local_addr()?)?;
        listen(&tcp, BACKLOG)?;
        Self::new(udp, tcp.into())
    }

    /// On whatever port is free. Never on 53, which would keep every other DNS server on the
    /// machine from listening on all addresses.
    pub(crate) fn bind_on_bridge(gateway: IpAddr) -> io::Result<Self> {
        let first = Self::bind((gateway, BRIDGE_PORT).into());
        (0..ATTEMPTS).fold(first, |bound, _| bound.or_else(|_| Self::bind((gateway, 0).into())))
    }

    fn new(udp: UdpSocket, tcp: TcpListener) -> io::Result<Self> {
        Ok(Self { address: udp.local_addr()?, udp: Arc::new(udp), tcp })
    }

    pub(crate) fn descriptors(all: &[Self]) -> impl Iterator<Item = BorrowedFd<'_>> {
        all.iter().flat_map(|it| [it.udp.as_fd(), it.tcp.as_fd()])
    }

    pub(crate) fn from_descriptors(
        mut all: impl Iterator<Item = OwnedFd>,
    ) -> io::Result<Vec<Self>> {
        let pairs = std::iter::from_fn(|| all.next().zip(all.next()));
        pairs.map(|(udp, tcp)| Self::new(udp.into(), tcp.into())).collect()
    }
}
