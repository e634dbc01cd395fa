//! Passes a query to the host's resolvers. Nothing is cached.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::wire::{self, Query, Transport};
use crate::{PORT, stream};

/// As many as the C library asks.
const MOST_RESOLVERS: usize = 3;
/// How long a resolver has before the next is asked too.
const HEAD_START: Duration = Duration::from_millis(500);
const CONNECTING: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(4);
const LONGEST_REPLY: usize = 65535;

/// `is_own` picks the addresses at which the query would come back here.
pub(crate) fn ask(
    query: &Query,
    transport: Transport,
    is_own: impl Fn(IpAddr) -> bool,
) -> Option<Vec<u8>> {
    // It is read each time, since a VPN or DHCP may change it while no agent runs.
    let text = fs::read("/etc/resolv.conf").unwrap_or_default();
    let mut resolvers = resolvers(&String::from_utf8_lossy(&text));
    resolvers.retain(|it| !is_own(it.ip()));
    resolvers.truncate(MOST_RESOLVERS);
    match transport {
        Transport::Udp => by_udp(query, &resolvers),
        Transport::Tcp => by_tcp(query, &resolvers),
    }
}

fn resolvers(resolv_conf: &str) -> Vec<SocketAddr> {
    let address = |line: &str| {
        let mut words = line.split(['#', ';']).next()?.split_whitespace();
        let word = words.next().filter(|key| *key == "nameserver").and(words.next())?;
        // Only the C library knows an interface's name, but it must not be given a host's.
        word.split('%').next()?.parse::<IpAddr>().ok()?;
        (word, PORT).to_socket_addrs().ok()?.next()
    };
    let lines = resolv_conf.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let listed: Vec<_> = lines.filter_map(address).collect();
    if listed.is_empty() { vec![(Ipv4Addr::LOCALHOST, PORT).into()] } else { listed }
}

fn by_udp(query: &Query, resolvers: &[SocketAddr]) -> Option<Vec<u8>> {
    let (mut asked, mut failure) = (Vec::new(), None);
    let mut buffer = vec![0; LONGEST_REPLY];
    for (place, resolver) in (1..).zip(resolvers) {
        let is_last = place == resolvers.len();
        asked.extend(send(query, *resolver));
        let deadline = Instant::now() + if is_last { PATIENCE } else { HEAD_START };
        while let Some(index) = first_readable(&asked, deadline) {
            match asked[index].recv(&mut buffer).map(|length| &buffer[..length]) {
                Ok(reply) if !query.is_answered_by(reply) => continue,
                Ok(reply) if !wire::is_failure(reply) => return Some(reply.to_vec()),
                Ok(reply) => failure = Some(reply.to_vec()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                Err(_) => {}
            }
            asked.remove(index);
            if !is_last {
                break;
            }
        }
    }
    failure
}

/// Each query gets a random port of its own, which only the resolver can answer to.
fn send(query: &Query, resolver: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr = if resolver.is_ipv4() {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let socket = UdpSocket::bind((any, 0))?;
    socket.set_nonblocking(true)?;
    socket.connect(resolver)?;
    socket.send(query.packet)?;
    Ok(socket)
}

fn first_readable(sockets: &[UdpSocket], deadline: Instant) -> Option<usize> {
    let left = deadline.checked_duration_since(Instant::now()).filter(|_| !sockets.is_empty())?;
    let mut polled: Vec<_> = sockets.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
    poll(&mut polled, Some(&Timespec::try_from(left).ok()?)).ok()?;
    polled.iter().position(|it| !it.revents().is_empty())
}

fn by_tcp(query: &Query, resolvers: &[SocketAddr]) -> Option<Vec<u8>> {
    let exchange = |resolver: &SocketAddr| {
        let connection = TcpStream::connect_timeout(resolver, CONNECTING).ok()?;
        stream::send(&connection, query.packet, PATIENCE).ok()?;
        stream::receive(&connection, PATIENCE).ok().filter(|reply| query.is_answered_by(reply))
    };
    let mut failure = None;
    for reply in resolvers.iter().filter_map(exchange) {
        if !wire::is_failure(&reply) {
            return Some(reply);
        }
        failure = Some(reply);
    }
    failure
}
