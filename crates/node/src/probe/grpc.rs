//! gRPC's standard health check, whose two messages have one field each.

use http_body_util::Full;
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http2;
use hyper_util::rt::TokioExecutor;
use model::{CheckStatus, CheckTls, host_and_port};

use super::{Fault, Outcome, beside, connect, start_of};

/// Protobuf's tags for field 1, as text and as a number.
const TEXT_FIELD: u8 = 0x0a;
const NUMBER_FIELD: u8 = 0x08;

pub(crate) async fn grpc(host: &str, port: u16, tls: Option<&CheckTls>, service: &str) -> Outcome {
    let attempt = format!("gRPC check {}", host_and_port(host, port));
    match ask(host, port, tls, service).await {
        Ok(()) => Outcome::new(CheckStatus::Passing, format!("{attempt}: SERVING")),
        Err(fault) => Outcome::failed(&attempt, &fault),
    }
}

async fn ask(host: &str, port: u16, tls: Option<&CheckTls>, service: &str) -> Result<(), Fault> {
    let scheme = if tls.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}/grpc.health.v1.Health/Check", host_and_port(host, port));
    let request = Request::post(url).header("content-type", "application/grpc");
    let request = request.header("te", "trailers").body(Full::<Bytes>::from(question(service)?))?;
    let stream = connect(host, port, tls, b"h2").await?;
    let (mut sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
    let answer = async {
        let (head, body) = sender.send_request(request).await?.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        // A call that fails at once has its status among the headers.
        if let Some(code) = header("grpc-status").filter(|code| *code != "0") {
            let message = header("grpc-message").unwrap_or_default();
            return Err(format!("status {code} {message}").into());
        }
        let fault = match start_of(body).await[..] {
            [0, 0, 0, 0, 2, NUMBER_FIELD, 1] => return Ok(()),
            [0, 0, 0, 0, 2, NUMBER_FIELD, 2] => "NOT_SERVING".to_owned(),
            [0, 0, 0, 0, 2, NUMBER_FIELD, 3] => "SERVICE_UNKNOWN".to_owned(),
            [0, 0, 0, 0, 0] => "UNKNOWN".to_owned(),
            _ => format!("its answer, {}, holds no serving status", head.status),
        };
        Err(fault.into())
    };
    beside(connection, answer).await
}

/// With gRPC's prefix: not compressed, and the length.
fn question(service: &str) -> Result<Vec<u8>, Fault> {
    let mut message = vec![TEXT_FIELD];
    let mut length = service.len();
    while length >= 0x80 {
        message.push(u8::try_from(length & 0x7f)? | 0x80);
        length >>= 7;
    }
    message.push(length.try_into()?);
    message.extend(service.bytes());
    Ok([&[0][..], &u32::try_from(message.len())?.to_be_bytes(), &message].concat())
}
