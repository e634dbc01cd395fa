//! Takes queries, and answers them: at once if the zone is enough, and else on a thread.

use std::net::{IpAddr, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ipnet::IpNet;

use crate::answer::{self, Finding};
use crate::clients::Workers;
use crate::pending::Pending;
use crate::wire::{Code, Query, Record, Transport};
use crate::zone::Zone;
use crate::{forward, stream};

const LONGEST_QUERY: usize = 4096;
const FORWARDS: usize = 512;
const FORWARDS_FOR_ONE: usize = 256;
const CONNECTIONS: usize = 256;
const CONNECTIONS_FOR_ONE: usize = 64;
const IDLE: Duration = Duration::from_secs(10);

pub(crate) struct Server {
    /// The bridge's addresses, each with the prefix of the clients behind it.
    gateways: Vec<IpNet>,
    zone: Mutex<Option<Arc<Zone>>>,
    forwards: Arc<Workers>,
    connections: Arc<Workers>,
    pending: Pending,
}

impl Server {
    pub(crate) fn new(gateways: Vec<IpNet>) -> Arc<Self> {
        Arc::new(Self {
            gateways,
            zone: Mutex::default(),
            forwards: Workers::new(FORWARDS, FORWARDS_FOR_ONE),
            connections: Workers::new(CONNECTIONS, CONNECTIONS_FOR_ONE),
            pending: Pending::default(),
        })
    }

    pub(crate) fn set_zone(&self, zone: Zone) {
        *self.zone.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(zone));
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.forwards.is_idle() && self.connections.is_idle()
    }

    /// Any machine with a route to the bridge's address can send to it.
    fn serves(&self, client: IpAddr) -> bool {
        client.is_loopback() || self.gateways.iter().any(|subnet| subnet.contains(&client))
    }

    pub(crate) fn take_datagram(self: &Arc<Self>, socket: &Arc<UdpSocket>) {
        let mut buffer = [0; LONGEST_QUERY];
        let Ok((length, client)) = socket.recv_from(&mut buffer) else { return };
        if !self.serves(client.ip()) {
            return;
        }
        let query = match Query::parse(&buffer[..length]) {
            Ok(query) => query,
            Err(reply) => return drop(reply.map(|reply| socket.send_to(&reply, client))),
        };
        let reply = match self.find(&query) {
            finding if is_slow(&finding) => {
                let (server, socket, packet) =
                    (self.clone(), socket.clone(), query.packet.to_vec());
                let work = move || {
                    if let Some(reply) = server.respond(&packet, Transport::Udp) {
                        let _ = socket.send_to(&reply, client);
                    }
                };
                if self.forwards.start(client.ip(), None, work) {
                    return;
                }
                query.fail(Code::Failure, "too many queries are waiting for the host's resolvers")
            }
            finding => self.reply(&query, finding, Transport::Udp),
        };
        let _ = socket.send_to(&reply, client);
    }

    pub(crate) fn take_connection(self: &Arc<Self>, listener: &TcpListener) {
        let Ok((connection, client)) = listener.accept() else { return };
        if self.serves(client.ip()) {
            let (server, connection) = (self.clone(), Arc::new(connection));
            let handle = Some(connection.clone());
            let work = move || while server.exchange(&connection).is_some() {};
            self.connections.start(client.ip(), handle, work);
        }
    }

    fn exchange(&self, connection: &TcpStream) -> Option<()> {
        connection.set_nodelay(true).ok()?;
        let reply = self.respond(&stream::receive(connection, IDLE).ok()?, Transport::Tcp)?;
        stream::send(connection, &reply, IDLE).ok()
    }

    fn respond(&self, packet: &[u8], transport: Transport) -> Option<Vec<u8>> {
        let query = match Query::parse(packet) {
            Ok(query) => query,
            Err(reply) => return reply,
        };
        Some(match self.find(&query) {
            finding if is_slow(&finding) => {
                self.pending.share(&query, transport, || self.reply(&query, finding, transport))
            }
            finding => self.reply(&query, finding, transport),
        })
    }

    fn find(&self, query: &Query) -> Finding {
        let zone = self.zone.lock().unwrap_or_else(PoisonError::into_inner).clone();
        answer::find(query, zone.as_deref())
    }

    fn reply(&self, query: &Query, finding: Finding, transport: Transport) -> Vec<u8> {
        match finding {
            Finding::Foreign => {
                let is_own = |address| self.gateways.iter().any(|it| it.addr() == address);
                forward::ask(query, transport, is_own)
                    .unwrap_or_else(|cause| query.fail(Code::Failure, &cause))
            }
            Finding::Failed(code, cause) => query.fail(code, cause),
            Finding::Unknown => query.answer(Code::UnknownName, &[], transport),
            Finding::Known { mut records, hosts } => {
                let found = hosts.iter().flat_map(|host| (host.as_str(), 0).to_socket_addrs());
                let found = answer::addresses(found.flatten().map(|it| it.ip()), query.kind);
                let new: Vec<Record> =
                    found.into_iter().filter(|it| !records.contains(it)).collect();
                records.extend(new);
                fastrand::shuffle(&mut records);
                query.answer(Code::NoError, &records, transport)
            }
        }
    }
}

/// Whether the reply waits for another server.
fn is_slow(finding: &Finding) -> bool {
    match finding {
        Finding::Foreign => true,
        Finding::Known { hosts, .. } => !hosts.is_empty(),
        Finding::Failed(..) | Finding::Unknown => false,
    }
}
