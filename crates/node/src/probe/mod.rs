//! One run of a check that uses the network. The caller sets the time limit.

mod grpc;
mod tls;

use std::error::Error;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONNECTION, HOST, USER_AGENT};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use model::{CheckStatus, CheckTls, HttpRequest, host_and_port};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub(crate) use grpc::grpc;

/// The most bytes that are kept of what a check says.
pub(crate) const MAX_OUTPUT: usize = 1024;

type Fault = Box<dyn Error + Send + Sync>;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(crate) struct Outcome {
    pub status: CheckStatus,
    pub output: String,
    pub http_status: Option<u16>,
}

impl Outcome {
    pub(crate) fn new(status: CheckStatus, output: impl ToString) -> Self {
        let mut output = output.to_string();
        output.truncate(output.floor_char_boundary(MAX_OUTPUT));
        // JSON takes six bytes for each, and a terminal obeys them.
        output.retain(|c| !c.is_control() || "\n\t".contains(c));
        Self { status, output, http_status: None }
    }

    pub(crate) fn critical(output: impl ToString) -> Self {
        Self::new(CheckStatus::Critical, output)
    }

    fn failed(attempt: &str, fault: &Fault) -> Self {
        let first: &dyn Error = fault.as_ref();
        let causes = std::iter::successors(Some(first), |&cause| cause.source());
        Self::critical(causes.fold(attempt.to_owned(), |text, cause| format!("{text}: {cause}")))
    }
}

pub(crate) async fn tcp(host: &str, port: u16) -> Outcome {
    let attempt = format!("TCP connect {}", host_and_port(host, port));
    match TcpStream::connect((host, port)).await {
        Ok(_) => Outcome::new(CheckStatus::Passing, format!("{attempt}: Success")),
        Err(cause) => Outcome::failed(&attempt, &cause.into()),
    }
}

/// A redirect passes, and is not followed, so a check reaches only the address that its job names.
pub(crate) async fn http(
    host: &str,
    port: u16,
    tls: Option<&CheckTls>,
    request: &HttpRequest,
) -> Outcome {
    let scheme = if tls.is_some() { "https" } else { "http" };
    let (authority, path) = (host_and_port(host, port), escaped(request.path.raw()));
    let attempt = format!("HTTP {} {scheme}://{authority}{path}", request.method);
    let exchange = async {
        let request = build(request, &authority, &path)?;
        let stream = connect(host, port, tls, b"http/1.1").await?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        let answer = async {
            let (head, body) = sender.send_request(request).await?.into_parts();
            let is_well = head.status.as_u16() < 400;
            Ok((head.status, if is_well { Vec::new() } else { start_of(body).await }))
        };
        beside(connection, answer).await
    };
    let (code, body): (StatusCode, _) = match exchange.await {
        Ok(answer) => answer,
        Err(fault) => return Outcome::failed(&attempt, &fault),
    };
    let status = match code.as_u16() {
        ..400 => CheckStatus::Passing,
        429 => CheckStatus::Warning,
        _ => CheckStatus::Critical,
    };
    let output = format!("{attempt}: {code} {}", String::from_utf8_lossy(&body));
    Outcome { http_status: Some(code.as_u16()), ..Outcome::new(status, output.trim_end()) }
}

fn escaped(path: &str) -> String {
    const SPECIAL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
    format!("/{}", utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), SPECIAL))
}

fn build(asked: &HttpRequest, host: &str, path: &str) -> Result<Request<Full<Bytes>>, Fault> {
    let mut request = Request::builder().method(asked.method.as_str()).uri(path);
    for (name, values) in &asked.headers {
        request = values.iter().fold(request, |request, value| request.header(name, value.raw()));
    }
    let mut request = request.body(Full::from(asked.body.to_string()))?;
    for (name, value) in [(HOST, host), (USER_AGENT, "Bowline health check"), (CONNECTION, "close")]
    {
        request.headers_mut().entry(name).or_insert(value.parse()?);
    }
    Ok(request)
}

async fn connect(
    host: &str,
    port: u16,
    tls: Option<&CheckTls>,
    protocol: &[u8],
) -> Result<TokioIo<Box<dyn Stream>>, Fault> {
    let plain = TcpStream::connect((host, port)).await?;
    let stream: Box<dyn Stream> = match tls {
        Some(tls) => Box::new(tls::secure(plain, host, tls, protocol).await?),
        None => Box::new(plain),
    };
    Ok(TokioIo::new(stream))
}

/// Drives `connection` for as long as `work` takes, which hears of its faults.
async fn beside<T>(
    connection: impl Future<Output = hyper::Result<()>>,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let drive = async {
        let _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        done = work => done,
        never = drive => never,
    }
}

async fn start_of(mut body: Incoming) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_OUTPUT {
        let Some(Ok(frame)) = body.frame().await else { break };
        bytes.extend(frame.into_data().unwrap_or_default());
    }
    bytes
}
