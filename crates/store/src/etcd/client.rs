//! Blocking gRPC calls to whichever member of etcd answers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper::{Request, Uri};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio_rustls::TlsConnector;

use super::messages::{Authenticate, Call};
use super::{Error, Settings};

/// gRPC's statuses after which another member, or a new token, may do better.
const PASSING: [&str; 5] = ["1", "2", "4", "14", "16"];
/// The same, among errors whose status does not tell.
const PASSING_WORDS: [&str; 2] = ["auth store is old", "too many requests"];
/// Whether a message is compressed, and its length.
const PREFIX_BYTES: usize = 5;

type Sender = SendRequest<Full<Bytes>>;

enum Fault {
    Passing(String),
    Refused(String),
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        let root = std::iter::successors(error.source(), |cause| cause.source()).last();
        Self::Passing(root.map_or_else(|| error.to_string(), ToString::to_string))
    }
}

/// It has a runtime of its own, so that a busy agent cannot delay the renewal of a lease.
pub(super) struct Client {
    /// Always there, until it is dropped.
    runtime: Option<Runtime>,
    link: Link,
}

struct Link {
    settings: Arc<Settings>,
    /// Which endpoint is tried first.
    chosen: usize,
    /// With the token that it was given.
    connection: Option<(Sender, Option<String>)>,
}

impl Client {
    pub(super) fn new(settings: Arc<Settings>, chosen: usize) -> Result<Self, Error> {
        tls_config(&settings).map_err(Error::Start)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::Start)?;
        Ok(Self { runtime: Some(runtime), link: Link { settings, chosen, connection: None } })
    }

    /// With a connection of its own, to the same member.
    pub(super) fn another(&self) -> Result<Self, Error> {
        Self::new(self.link.settings.clone(), self.link.chosen)
    }

    /// The whole name of one of Bowline's keys.
    pub(super) fn key(&self, name: &str) -> String {
        format!("{}{name}", self.link.settings.prefix)
    }

    /// Gives each endpoint `patience`, so a call must be one that can be repeated.
    pub(super) fn call<C: Call>(
        &mut self,
        call: &C,
        patience: Duration,
    ) -> Result<C::Answer, Error> {
        let (link, runtime) = (&mut self.link, self.runtime.as_ref().ok_or(Error::Deposed)?);
        let (mut causes, count) = (Vec::new(), link.settings.endpoints.len());
        while causes.len() < count {
            let was_connected = link.connection.is_some();
            let attempt = async { tokio::time::timeout(patience, link.call(call)).await };
            let cause = match runtime.block_on(attempt) {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(Fault::Refused(message))) => return Err(Error::Refused(message)),
                // An idle connection may have been closed, or its token have expired.
                Ok(Err(Fault::Passing(_))) if was_connected => None,
                Ok(Err(Fault::Passing(cause))) => Some(cause),
                Err(_) => Some(format!("no answer in {patience:?}")),
            };
            link.connection = None;
            if let Some(cause) = cause {
                causes.push(format!("{}: {cause}", link.settings.endpoints[link.chosen]));
                link.chosen = (link.chosen + 1) % count;
            }
        }
        causes.sort();
        Err(Error::Unreachable(causes.join("; ")))
    }
}

impl Drop for Client {
    /// Without waiting for the look-up of a name, and so from any thread.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Link {
    async fn call<C: Call>(&mut self, call: &C) -> Result<C::Answer, Fault> {
        let endpoint = &self.settings.endpoints[self.chosen];
        let (sender, token) = match &mut self.connection {
            Some(connection) => connection,
            none => {
                let mut sender = connect(endpoint, &self.settings).await?;
                let token = match self.settings.credentials.clone() {
                    Some((name, password)) => {
                        let call = Authenticate { name, password };
                        Some(exchange(&mut sender, endpoint, None, &call).await?.token)
                    }
                    None => None,
                };
                none.insert((sender, token))
            }
        };
        exchange(sender, endpoint, token.as_deref(), call).await
    }
}

async fn connect(endpoint: &str, settings: &Settings) -> Result<Sender, Fault> {
    let url: Uri = endpoint.parse()?;
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let plain = TcpStream::connect((host, url.port_u16().unwrap_or_default())).await?;
    plain.set_nodelay(true)?;
    if url.scheme_str() != Some("https") {
        return handshake(plain).await;
    }
    // Read each time, so that renewed files need no restart.
    let connector = TlsConnector::from(Arc::new(tls_config(settings)?));
    handshake(connector.connect(ServerName::try_from(host.to_owned())?, plain).await?).await
}

async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<Sender, Fault> {
    let mut builder = Builder::new(TokioExecutor::new());
    let (sender, connection) =
        builder.max_frame_size(1 << 20).handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

async fn exchange<C: Call>(
    sender: &mut Sender,
    endpoint: &str,
    token: Option<&str>,
    call: &C,
) -> Result<C::Answer, Fault> {
    let mut body = vec![0];
    body.extend(u32::try_from(call.encoded_len())?.to_be_bytes());
    call.encode(&mut body)?;
    let mut request = Request::post(format!("{endpoint}{}", C::METHOD))
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        // A member with no leader then says so at once.
        .header("hasleader", "true");
    if let Some(token) = token {
        request = request.header("token", token);
    }
    let (head, body) = sender.send_request(request.body(Full::from(body))?).await?.into_parts();
    let body = body.collect().await?;
    // A call that fails at once has its status among the headers.
    let ending = body.trailers().unwrap_or(&head.headers);
    let text = |name| ending.get(name).and_then(|value| value.to_str().ok());
    let message = text("grpc-message").unwrap_or_default().to_owned();
    let says_passing = PASSING_WORDS.iter().any(|words| message.contains(words));
    match text("grpc-status") {
        Some("0") => {}
        Some(status) if PASSING.contains(&status) || says_passing => {
            return Err(Fault::Passing(message));
        }
        Some(_) => return Err(Fault::Refused(message)),
        None => {
            return Err(Fault::Passing(format!("it answered {}, as no etcd does", head.status)));
        }
    }
    let bytes = body.to_bytes();
    let message = bytes.get(PREFIX_BYTES..).ok_or(Fault::Passing("it sent nothing".into()))?;
    Ok(C::Answer::decode(message)?)
}

fn tls_config(settings: &Settings) -> io::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    settings.ca_file.iter().try_for_each(|path| tls::trust(&mut roots, path))?;
    let builder = ClientConfig::builder_with_provider(Arc::new(tls::provider()))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots);
    let mut config = match &settings.identity {
        Some((certificate, key)) => {
            let identity = SingleCertAndKey::from(tls::identity(certificate, key)?);
            builder.with_client_cert_resolver(Arc::new(identity))
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(config)
}
