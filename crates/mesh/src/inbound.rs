//! Connections from other proxies to the service.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::admission::Arrival;
use crate::buffer::ReadAhead;
use crate::security::{CONNECTED, Current, DENIED, UNAVAILABLE};
use crate::{log, relay};

/// Long enough for one lost SYN.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Door {
    current: Rc<Current>,
    service: SocketAddr,
    strangers: log::Limited,
    callers: log::Limited,
}

impl Door {
    pub(crate) fn new(current: Rc<Current>, service: SocketAddr) -> Self {
        Self { current, service, strangers: Default::default(), callers: Default::default() }
    }

    pub(crate) async fn admit(self: Rc<Self>, Arrival { socket, from, probation }: Arrival) {
        let handshake = async {
            let security = self.current.get();
            let remote = security.acceptor.accept(ReadAhead::new(socket)).await?;
            io::Result::Ok((security.peer(remote.get_ref().1)?, remote))
        };
        let outcome = Box::pin(probation.during(handshake)).await;
        let (caller, mut remote) = match outcome.unwrap_or(Err(ErrorKind::TimedOut.into())) {
            Ok(known) => known,
            // A TCP check hangs up without a word.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return,
            Err(error) => {
                return self.strangers.line(format_args!("refused {from}: no mutual TLS: {error}"));
            }
        };
        let local = self.reach_service(&caller, from).await;
        let verdict = local.as_ref().err().copied().unwrap_or(CONNECTED);
        let told = remote.write_u8(verdict).await.and(remote.flush().await);
        if let (Ok(local), Ok(())) = (local, told) {
            relay::relay(local, remote).await;
        }
    }

    /// Fails with what the caller is to be told.
    async fn reach_service(&self, caller: &str, from: SocketAddr) -> Result<TcpStream, u8> {
        let security = self.current.get();
        let (name, callers) = (&security.snapshot.service, &security.snapshot.callers);
        if callers.allow == callers.except.contains(caller) {
            self.callers
                .line(format_args!("denied {caller} => {name}, from {from}, by intentions"));
            return Err(DENIED);
        }
        connect(self.service).await.map_err(|error| {
            let at = self.service;
            self.callers.line(format_args!("{caller} => {name}: cannot reach {at}: {error}"));
            UNAVAILABLE
        })
    }
}

pub(crate) async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await?.inspect(relay::tune)
}
