//! Serves a router over TLS, with certificates that can be replaced while it runs.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::Listener;
use axum::{Extension, Router};
use config::Tls;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Further callers wait in the kernel's queue.
const MAX_HANDSHAKES: usize = 1024;
/// The first byte of every TLS connection.
const HANDSHAKE_RECORD: u8 = 22;
const NOT_PLAIN: &str = "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n\
    Client sent an HTTP request to an HTTPS server. Use https:// in -address or NOMAD_ADDR.\n";

pub(super) struct Https(watch::Sender<TlsAcceptor>);

impl Https {
    pub(super) fn load(settings: &Tls) -> Result<Self> {
        Ok(Self(watch::Sender::new(acceptor(settings)?)))
    }

    /// Open connections carry on. A failure leaves the old certificates in use.
    pub(super) fn reload(&self, settings: &Tls) {
        match acceptor(settings) {
            Ok(new) => drop(self.0.send_replace(new)),
            Err(fault) => tracing::error!("{fault:#}; the old TLS settings stay"),
        }
    }

    pub(super) fn serve(&self, socket: TcpListener, router: Router) {
        let listener = Handshakes { socket, acceptor: self.0.subscribe(), begun: JoinSet::new() };
        tokio::spawn(axum::serve(listener, router.layer(Extension(server::OverTls))).into_future());
    }
}

fn acceptor(settings: &Tls) -> Result<TlsAcceptor> {
    let Tls { cert_file, key_file, client_ca_file, only_tls13 } = settings;
    let provider = Arc::new(tls::provider());
    let callers = match client_ca_file {
        Some(path) => {
            let mut roots = RootCertStore::empty();
            tls::trust(&mut roots, path).context("tls.ca_file")?;
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let own = tls::identity(cert_file, key_file).context("tls.cert_file and tls.key_file")?;
    let versions = if *only_tls13 { &[&rustls::version::TLS13] } else { rustls::ALL_VERSIONS };
    let config = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(versions)?
        .with_client_cert_verifier(callers)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(own)));
    Ok(Arc::new(config).into())
}

/// Each handshake is a task, so that a silent caller holds up no other.
struct Handshakes {
    socket: TcpListener,
    acceptor: watch::Receiver<TlsAcceptor>,
    begun: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for Handshakes {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                Some(ended) = self.begun.join_next() => if let Ok(Some(ready)) = ended {
                    return ready;
                },
                (plain, peer) = Listener::accept(&mut self.socket), if self.begun.len() < MAX_HANDSHAKES => {
                    self.begun.spawn(greet(self.acceptor.borrow().clone(), plain, peer));
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

async fn greet(
    acceptor: TlsAcceptor,
    plain: TcpStream,
    peer: SocketAddr,
) -> Option<(TlsStream<TcpStream>, SocketAddr)> {
    let shake = async {
        plain.set_nodelay(true)?;
        let mut first = [0];
        if plain.peek(&mut first).await? == 1 && first != [HANDSHAKE_RECORD] {
            hang_up(plain, NOT_PLAIN).await?;
            return Err(io::Error::other("the caller speaks plain HTTP"));
        }
        match acceptor.accept(plain).into_fallible().await {
            Ok(secure) => Ok(secure),
            Err((cause, plain)) => hang_up(plain, "").await.and(Err(cause)),
        }
    };
    let outcome = tokio::time::timeout(HANDSHAKE_TIMEOUT, shake).await;
    let outcome = outcome.unwrap_or_else(|late| Err(late.into()));
    let secure = outcome.inspect_err(|cause| tracing::debug!("no TLS with {peer}: {cause}"));
    Some((secure.ok()?, peer))
}

/// Closing with input unread would reset the connection, and the caller would not learn why.
async fn hang_up(mut plain: TcpStream, farewell: &str) -> io::Result<()> {
    plain.write_all(farewell.as_bytes()).await?;
    plain.shutdown().await?;
    tokio::io::copy(&mut plain.take(1 << 20), &mut tokio::io::sink()).await.map(drop)
}
