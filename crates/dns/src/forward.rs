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
/// A client's own second try waits for its first, so a lost datagram is made up for here.
const RESENDS: usize = 3;
const BETWEEN_SENDS: Duration = Duration::from_secs(1);
const CONNECTING: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(4);
const LONGEST_REPLY: usize = 65535;

/// `is_own` picks the addresses at which the query would come back here. The error is the cause.
pub(crate) fn ask(
    query: &Query,
    transport: Transport,
    is_own: impl Fn(IpAddr) -> bool,
) -> Result<Vec<u8>, String> {
    // It is read each time, since a VPN or DHCP may change it while no agent runs.
    let text = fs::read("/etc/resolv.conf").unwrap_or_default();
    let mut resolvers = resolvers(&String::from_utf8_lossy(&text));
    resolvers.retain(|it| !is_own(it.ip()));
    resolvers.truncate(MOST_RESOLVERS);
    if resolvers.is_empty() {
        return Err("the host's /etc/resolv.conf names only this server; add another".into());
    }
    let reply = match transport {
        Transport::Udp => by_udp(query, &resolvers),
        Transport::Tcp => by_tcp(query, &resolvers),
    };
    reply.ok_or_else(|| {
        let asked: Vec<_> = resolvers.iter().map(|it| it.ip().to_string()).collect();
        format!("no answer from {}; check the host's /etc/resolv.conf", asked.join(" or "))
    })
}

fn resolvers(resolv_conf: &str) -> Vec<SocketAddr> {
    let address = |(key, words): (&str, Vec<&str>)| {
        let word = *words.first().filter(|_| key == "nameserver")?;
        // Only the C library knows an interface's name, but it must not be given a host's.
        word.split('%').next()?.parse::<IpAddr>().ok()?;
        (word, PORT).to_socket_addrs().ok()?.next()
    };
    let listed: Vec<_> = linux::etc::entries(resolv_conf).filter_map(address).collect();
    if listed.is_empty() { vec![(Ipv4Addr::LOCALHOST, PORT).into()] } else { listed }
}

fn by_udp(query: &Query, resolvers: &[SocketAddr]) -> Option<Vec<u8>> {
    let (mut asked, mut failure) = (Vec::new(), None);
    let mut buffer = vec![0; LONGEST_REPLY];
    for turn in 0..resolvers.len() + RESENDS {
        match resolvers.get(turn) {
            Some(resolver) => asked.extend(send(query, *resolver)),
            None => asked.retain(|it: &UdpSocket| it.send(query.packet).is_ok()),
        }
        let has_next = turn + 1 < resolvers.len();
        let deadline = Instant::now() + if has_next { HEAD_START } else { BETWEEN_SENDS };
        while let Some(index) = first_readable(&asked, deadline) {
            match asked[index].recv(&mut buffer).map(|length| &buffer[..length]) {
                Ok(reply) if !query.is_answered_by(reply) => continue,
                Ok(reply) if !wire::is_failure(reply) => return Some(reply.to_vec()),
                Ok(reply) => failure = Some(reply.to_vec()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                Err(_) => {}
            }
            asked.remove(index);
            if has_next {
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
