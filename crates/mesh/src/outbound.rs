//! Connections from the allocation's tasks to one upstream.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustls::pki_types::ServerName;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;

use crate::admission::Arrival;
use crate::authority::host_name;
use crate::buffer::ReadAhead;
use crate::inbound::connect;
use crate::security::{CONNECTED, Current, DENIED, Security};
use crate::{Endpoint, Upstream, log, relay};

/// For one address, until its service has been reached.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ATTEMPTS: usize = 16;
/// For this long an address that failed is tried only after the others.
const DISGRACE: Duration = Duration::from_secs(10);

pub(crate) struct Balancer {
    current: Rc<Current>,
    upstream: Upstream,
    turn: Cell<u64>,
    failed: RefCell<BTreeMap<SocketAddr, Instant>>,
    log: log::Limited,
}

impl Balancer {
    pub(crate) fn new(current: Rc<Current>, upstream: Upstream) -> Self {
        // So that proxies which start together do not all begin with one instance.
        let turn = Cell::new(std::process::id().into());
        Self { current, upstream, turn, failed: RefCell::default(), log: Default::default() }
    }

    pub(crate) async fn forward(self: Rc<Self>, Arrival { socket, probation, .. }: Arrival) {
        drop(probation);
        match Box::pin(self.find()).await {
            Some(remote) => relay::relay(socket, remote).await,
            None => relay::abort(socket),
        }
    }

    async fn find(&self) -> Option<TlsStream<ReadAhead>> {
        let security = self.current.get();
        let (own, name) = (&security.snapshot.service, &self.upstream.service);
        let endpoints = security.snapshot.endpoints.get(&self.upstream.listen);
        let absence = security.snapshot.absences.get(&self.upstream.listen);
        let mut faults = absence.map(|why| format!("; {why}")).unwrap_or_default();
        for address in self.candidates(endpoints.map_or(&[], Vec::as_slice)) {
            let outcome = timeout(ATTEMPT_TIMEOUT, self.call(&security, address)).await;
            match outcome.unwrap_or_else(|late| Err(late.into())) {
                Ok((remote, CONNECTED)) => {
                    self.failed.borrow_mut().remove(&address);
                    return Some(remote);
                }
                Ok((_, DENIED)) => {
                    self.log
                        .line(format_args!("denied {own} => {name}, at {address}, by intentions"));
                    return None;
                }
                Ok(_) => faults += &format!("; {address}: the service is not listening"),
                Err(error) => faults += &format!("; {address}: {error}"),
            }
            self.failed.borrow_mut().insert(address, Instant::now());
        }
        self.log.line(format_args!("{own} => {name}: no healthy instance can be reached{faults}"));
        None
    }

    fn candidates(&self, endpoints: &[Endpoint]) -> Vec<SocketAddr> {
        let mut failed = self.failed.borrow_mut();
        failed.retain(|_, when| when.elapsed() < DISGRACE);
        let mut all = in_turn(endpoints, self.turn.replace(self.turn.get().wrapping_add(1)));
        all.sort_by_key(|address| failed.get(address).copied());
        all.truncate(MAX_ATTEMPTS);
        all
    }

    /// Sends nothing of the task's, so any failure leaves another instance free to be tried.
    async fn call(
        &self,
        security: &Security,
        address: SocketAddr,
    ) -> io::Result<(TlsStream<ReadAhead>, u8)> {
        let name =
            ServerName::try_from(host_name(&self.upstream.service)).map_err(io::Error::other)?;
        let socket = ReadAhead::new(connect(address).await?);
        let mut remote = security.connector.connect(name, socket).await?;
        let callee = security.peer(remote.get_ref().1)?;
        if callee != self.upstream.service {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("it is {callee}")));
        }
        let verdict = remote.read_u8().await?;
        Ok((remote, verdict))
    }
}

/// Every address, beginning with the instance whose turn it is by weight.
fn in_turn(endpoints: &[Endpoint], turn: u64) -> Vec<SocketAddr> {
    let total: u64 = endpoints.iter().map(|it| u64::from(it.weight)).sum();
    // A prime stride visits every slot once a round, and spreads a heavy instance's turns.
    let slot = turn.wrapping_mul(2_147_483_647).checked_rem(total).unwrap_or(0);
    let mut passed = 0;
    let first = endpoints.iter().position(|it| {
        passed += u64::from(it.weight);
        slot < passed
    });
    let (before, after) = endpoints.split_at(first.unwrap_or(0));
    after.iter().chain(before).flat_map(|it| it.addresses.iter().copied()).collect()
}
