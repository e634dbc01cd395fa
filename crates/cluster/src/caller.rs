//! Finds the leader, and calls it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::authority::{SERVER_NAME, client_builder, connector, roots};
use crate::greeting::{self, Bytes, Greeting, Reply, VERSION, Wish};
use crate::relay::without_tls;
use crate::{Authority, Member, Purpose, Secret, Stream};

/// For one server. One that is paused takes the connection, and then says nothing.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);

/// Each server that was tried, with what came of it.
#[derive(Debug, thiserror::Error)]
#[error("{}", causes.join("; "))]
pub struct Unanswered {
    causes: Vec<String>,
    /// Whether one refused, and none knew of a leader or expected one.
    pub is_hopeless: bool,
}

pub struct Caller {
    member: Arc<Member>,
    /// `None` on a server, which certifies itself.
    secret: Option<Secret>,
    configured: Vec<String>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    connector: Option<TlsConnector>,
    /// As the last server listed them, but with any that has failed since at the end.
    servers: Vec<String>,
    /// The last way to the leader, if it was not direct.
    detour: Option<Detour>,
}

#[derive(Clone)]
struct Detour {
    follower: String,
    leader: String,
}

impl Caller {
    /// For a machine that is no server. `servers` are `HOST:PORT`.
    pub fn of_client(member: Arc<Member>, secret: Secret, servers: Vec<String>) -> Self {
        Self { member, secret: Some(secret), configured: servers, known: Mutex::default() }
    }

    pub fn of_server(
        member: Arc<Member>,
        authority: &Authority,
        leader: Option<String>,
    ) -> io::Result<Self> {
        let certificate = authority.certify_server(member.key.public_key_raw())?;
        let connector = Some(connector(roots(authority.root.clone())?, certificate, &member)?);
        let known = Mutex::new(Known { connector, ..Known::default() });
        Ok(Self { member, secret: None, configured: Vec::from_iter(leader), known })
    }

    /// Tries each server once. Gives the address of the one that leads, too.
    pub async fn call(&self, purpose: Purpose) -> Result<(String, Stream), Unanswered> {
        let last = self.known().detour.clone();
        if let Some(detour) = last
            && let Some(stream) = self.try_detour(&detour, purpose).await
        {
            return Ok((detour.leader, stream));
        }
        let (learnt, mut detour) = (self.known().servers.clone(), None);
        let mut queue: VecDeque<_> = learnt.into_iter().chain(self.configured.clone()).collect();
        queue.extend(self.member.address_book.servers());
        let (mut tried, mut silent, mut causes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut is_refused, mut has_hope) = (false, false);
        while let Some(server) = queue.pop_front() {
            if tried.contains(&server) {
                continue;
            }
            let attempt = tokio::time::timeout(PATIENCE, self.try_one(&server, purpose)).await;
            let cause = match attempt.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into())) {
                Ok((Reply::Go(servers), stream)) => {
                    self.member.note_servers(servers.iter().cloned());
                    // It may be known by another address here than the one that it advertises.
                    self.known().servers = [server.clone()].into_iter().chain(servers).collect();
                    return Ok((server, stream));
                }
                Ok((Reply::Elsewhere(servers), _)) => {
                    has_hope = true;
                    match servers.first().cloned() {
                        Some(leader) => {
                            queue.push_front(leader.clone());
                            detour =
                                Some(Detour { follower: server.clone(), leader: leader.clone() });
                            self.known().servers = servers;
                            format!("it says that {leader} leads")
                        }
                        None => "it is waiting for a leader".to_owned(),
                    }
                }
                Ok((Reply::No(why), _)) => {
                    is_refused = true;
                    why
                }
                Ok((Reply::Enrolled { .. }, _)) => "it answered out of turn".to_owned(),
                Err(error) => {
                    self.doubt(&server);
                    silent.push(server.clone());
                    explain(&error)
                }
            };
            causes.push(format!("{server}: {cause}"));
            tried.push(server);
        }
        // Not for a server, whose calls show the leader that it can be reached.
        if let Some(detour) =
            detour.filter(|it| self.secret.is_some() && silent.contains(&it.leader))
            && let Some(stream) = self.try_detour(&detour, purpose).await
        {
            let Detour { follower, leader } = detour;
            tracing::warn!(
                "the leader at {leader} cannot be reached, so {follower} passes the calls on; open \
                 every server's cluster port to this machine"
            );
            return Ok((leader, stream));
        }
        causes.sort();
        Err(Unanswered { causes, is_hopeless: is_refused && !has_hope })
    }

    /// Has the next call try this server last.
    pub fn doubt(&self, server: &str) {
        let mut known = self.known();
        known.servers.sort_by_key(|each| each == server);
        known.detour = None;
    }

    async fn try_detour(&self, detour: &Detour, purpose: Purpose) -> Option<Stream> {
        let attempt = async {
            let (reply, stream) = self.try_one(&detour.follower, Purpose::Relay).await.ok()?;
            let is_open = matches!(reply, Reply::Go(it) if it.first() == Some(&detour.leader));
            let connector = self.known().connector.clone().filter(|_| is_open)?;
            let (reply, stream) =
                ask(secure(without_tls(stream), &connector).await, purpose).await.ok()?;
            matches!(reply, Reply::Go(_)).then_some(stream)
        };
        let stream = tokio::time::timeout(PATIENCE, attempt).await.ok().flatten();
        self.known().detour = stream.as_ref().map(|_| detour.clone());
        stream
    }

    async fn try_one(&self, server: &str, purpose: Purpose) -> io::Result<(Reply, Stream)> {
        let connector = self.known().connector.clone();
        if let Some(connector) = connector {
            match ask(open(server, &connector).await, purpose).await {
                // TLS has refused one side's certificate, as it does after a change of the secret.
                Err(error) if error.kind() == ErrorKind::InvalidData && self.secret.is_some() => {}
                other => return other,
            }
        }
        let connector = self.enrol(server).await?;
        self.known().connector = Some(connector.clone());
        ask(open(server, &connector).await, purpose).await
    }

    async fn enrol(&self, server: &str) -> io::Result<TlsConnector> {
        let secret = self.secret.as_ref().ok_or(ErrorKind::Unsupported)?;
        // The proofs, which are bound to the connection, stand for the certificates.
        let config =
            client_builder()?.dangerous().with_custom_certificate_verifier(Arc::new(tls::Anyone));
        let stream = open(server, &Arc::new(config.with_no_client_auth()).into()).await?;
        let binding = greeting::binding(stream.get_ref().1)?;
        let public_key = Bytes(self.member.key.public_key_raw().into());
        let proof = Bytes(secret.derive(&[b"member", &binding, &public_key.0]).into());
        let (mut stream, wish) = (Stream::from(stream), Wish::Enrol { public_key, proof });
        greeting::send(&mut stream, &Greeting { version: VERSION, wish }).await?;
        match greeting::receive(&mut stream).await? {
            Reply::Enrolled { certificate, root, proof }
                if secret.has_derived(&[b"server", &binding, &root.0], &proof.0) =>
            {
                let roots = roots(root.0.into())?;
                for root in &roots.roots {
                    self.member.belong_to(&root.subject_public_key_info)?;
                }
                connector(roots, certificate.0.into(), &self.member)
            }
            Reply::No(why) => Err(io::Error::other(why)),
            _ => Err(io::Error::other("it did not prove that it knows the cluster_secret")),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn open(server: &str, connector: &TlsConnector) -> io::Result<TlsStream<TcpStream>> {
    let plain = TcpStream::connect(server).await?;
    plain.set_nodelay(true)?;
    secure(plain, connector).await
}

async fn secure(plain: TcpStream, connector: &TlsConnector) -> io::Result<TlsStream<TcpStream>> {
    connector.connect(ServerName::try_from(SERVER_NAME).map_err(io::Error::other)?, plain).await
}

async fn ask(
    opened: io::Result<TlsStream<TcpStream>>,
    purpose: Purpose,
) -> io::Result<(Reply, Stream)> {
    let mut stream = Stream::from(opened?);
    greeting::send(&mut stream, &Greeting { version: VERSION, wish: Wish::Call(purpose) }).await?;
    Ok((greeting::receive(&mut stream).await?, stream))
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::ConnectionRefused => {
            "nothing listens there, and a server does only if it has a cluster_secret".into()
        }
        ErrorKind::TimedOut => {
            format!("no answer in {PATIENCE:?}, as when a firewall drops the port")
        }
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
            "it hung up, as a server does until it has reached etcd".into()
        }
        ErrorKind::InvalidData => {
            format!("it is not this cluster's port, which is 4647 by default ({error})")
        }
        _ => error.to_string(),
    }
}
