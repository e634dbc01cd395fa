//! The cluster port of a server.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::server::ParsedCertificate;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};

use crate::greeting::{self, Bytes, Greeting, Reply, VERSION, Wish};
use crate::member::fingerprint;
use crate::{Authority, Purpose, Stream};

/// For a caller to say who it is and what it wants.
const PATIENCE: Duration = Duration::from_secs(10);
/// Of callers that have not. The oldest makes room, so that idle ones cannot keep members out.
const MAX_STRANGERS: usize = 1024;
/// Between two lines in the log about wrong secrets, and after a failure to accept.
const PAUSE: Duration = Duration::from_secs(1);

/// A member that has called, and waits for the answer.
pub struct Visitor {
    pub purpose: Purpose,
    /// Of the key that it proved to have.
    pub fingerprint: String,
    stream: Stream,
}

impl Visitor {
    /// `servers`, here and in the next, are addresses with the leader's first.
    pub async fn admit(mut self, servers: Vec<String>) -> io::Result<Stream> {
        greeting::send(&mut self.stream, &Reply::Go(servers)).await?;
        Ok(self.stream)
    }

    pub async fn redirect(self, servers: Vec<String>) {
        part(self.stream, &Reply::Elsewhere(servers)).await;
    }

    pub async fn refuse(self, why: String) {
        part(self.stream, &Reply::No(why)).await;
    }
}

/// Enrols machines, and hands each member that calls to `receive`. Nobody is answered while there
/// is no `authority`.
pub async fn listen<F: Future<Output = ()> + Send>(
    socket: TcpListener,
    authority: watch::Receiver<Option<Arc<Authority>>>,
    receive: impl Fn(Visitor) -> F + Clone + Send + 'static,
) {
    let mut strangers = VecDeque::<oneshot::Sender<()>>::new();
    let last_complaint = watch::Sender::new(None::<Instant>);
    loop {
        let Ok((plain, address)) = socket.accept().await else {
            tokio::time::sleep(PAUSE).await;
            continue;
        };
        let Some(authority) = authority.borrow().clone() else { continue };
        strangers.retain(|stranger| !stranger.is_closed());
        strangers.truncate(MAX_STRANGERS - 1);
        let (keep, evicted) = oneshot::channel();
        strangers.push_front(keep);
        let (receive, last_complaint) = (receive.clone(), last_complaint.clone());
        tokio::spawn(async move {
            let greeted = tokio::select! {
                greeted = tokio::time::timeout(PATIENCE, greet(plain, &authority)) => greeted,
                _ = evicted => return,
            };
            match greeted {
                Ok(Ok(Greeted::Member(visitor))) => receive(*visitor).await,
                Ok(Ok(Greeted::WrongSecret)) => {
                    let is_due = last_complaint.borrow().is_none_or(|last| last.elapsed() > PAUSE);
                    if is_due {
                        last_complaint.send_replace(Some(Instant::now()));
                        tracing::warn!(
                            "{} tried to join with another cluster_secret",
                            address.ip()
                        );
                    }
                }
                Ok(Err(error)) => tracing::debug!("a call from {address} failed: {error}"),
                Ok(Ok(Greeted::Done)) | Err(_) => {}
            }
        });
    }
}

enum Greeted {
    Member(Box<Visitor>),
    WrongSecret,
    Done,
}

async fn greet(plain: TcpStream, authority: &Authority) -> io::Result<Greeted> {
    plain.set_nodelay(true)?;
    let stream = authority.acceptor.accept(plain).await?;
    let connection = stream.get_ref().1;
    let binding = greeting::binding(connection)?;
    let certificate = connection.peer_certificates().and_then(<[_]>::first);
    let certificate = certificate.and_then(|der| ParsedCertificate::try_from(der).ok());
    let member = certificate.map(|parsed| fingerprint(&parsed.subject_public_key_info()));
    let mut stream = Stream::from(stream);

    let Greeting { version, wish } = greeting::receive(&mut stream).await?;
    let wish = serde_json::from_value(wish).ok().filter(|_| version == VERSION);
    let (reply, greeted) = match (wish, member) {
        (Some(Wish::Call(purpose)), Some(fingerprint)) => {
            return Ok(Greeted::Member(Box::new(Visitor { purpose, fingerprint, stream })));
        }
        (Some(Wish::Call(_)), None) => (Reply::No("only a member may call".into()), Greeted::Done),
        (Some(Wish::Enrol { public_key, proof }), _) => {
            if authority.secret.has_derived(&[b"member", &binding, &public_key.0], &proof.0) {
                let root = Bytes(authority.root.to_vec());
                let proof = Bytes(authority.secret.derive(&[b"server", &binding, &root.0]).into());
                let certificate = Bytes(authority.certify_member(&public_key.0)?.to_vec());
                (Reply::Enrolled { certificate, root, proof }, Greeted::Done)
            } else {
                let why = "it has another cluster_secret; give every machine the same";
                (Reply::No(why.into()), Greeted::WrongSecret)
            }
        }
        (None, _) => {
            let why =
                format!("it speaks version {VERSION}, not {version}; upgrade the servers first");
            (Reply::No(why), Greeted::Done)
        }
    };
    part(stream, &reply).await;
    Ok(greeted)
}

/// A caller that cannot be told has gone.
async fn part(mut stream: Stream, reply: &Reply) {
    let _ = greeting::send(&mut stream, reply).await;
    let _ = stream.shutdown().await;
}
