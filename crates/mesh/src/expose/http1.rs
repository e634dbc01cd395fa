//! One request is passed on for each connection, so that no second one can ride behind it.

use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{ANSWER_TIMEOUT, MAX_REQUEST_BYTES};
use crate::Exposed;
use crate::admission::Arrival;
use crate::inbound::connect;

const MAX_HEADERS: usize = 100;

const BAD_REQUEST: &str = "400 Bad Request";

pub(super) async fn answer(paths: &[Exposed], Arrival { mut socket, probation, .. }: Arrival) {
    let Some(request) = probation.during(read(&mut socket, paths)).await else { return };
    let respond = async {
        let status = match request {
            Ok((service, request)) => match connect(service).await {
                Ok(mut local) => {
                    local.write_all(&request).await?;
                    return tokio::io::copy(&mut local, &mut socket).await.map(drop);
                }
                Err(_) => "503 Service Unavailable",
            },
            Err(status) => status,
        };
        let head = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        socket.write_all(head.as_bytes()).await
    };
    // The caller sees the failure, and anyone can cause one.
    let _ = timeout(ANSWER_TIMEOUT, respond).await;
}

type Routed = (SocketAddr, Vec<u8>);

async fn read(socket: &mut TcpStream, paths: &[Exposed]) -> Result<Routed, &'static str> {
    let mut bytes = Vec::with_capacity(1024);
    while bytes.len() < MAX_REQUEST_BYTES as usize {
        socket.read_buf(&mut bytes).await.ok().filter(|count| *count > 0).ok_or(BAD_REQUEST)?;
        if let Some(routed) = route(&bytes, paths)? {
            return Ok(routed);
        }
    }
    Err("413 Content Too Large")
}

/// `None` until the whole request has come. It is written anew, so the service reads what we did.
fn route(bytes: &[u8], paths: &[Exposed]) -> Result<Option<Routed>, &'static str> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(head) = request.parse(bytes).map_err(|_| BAD_REQUEST)? else {
        return Ok(None);
    };
    let (method, target) = request.method.zip(request.path).ok_or(BAD_REQUEST)?;
    let path = target.split_once('?').map_or(target, |(path, _)| path);
    let exposed = paths.iter().find(|it| it.path == path).ok_or("404 Not Found")?;
    let minor = request.version.unwrap_or(1);
    let mut written = format!("{method} {target} HTTP/1.{minor}\r\n").into_bytes();
    let mut length = 0;
    for header in request.headers.iter() {
        match header.name.to_ascii_lowercase().as_str() {
            "transfer-encoding" => return Err("411 Length Required"),
            "content-length" => {
                let number = str::from_utf8(header.value).ok().and_then(|it| it.parse().ok());
                length = number.ok_or(BAD_REQUEST)?;
            }
            "connection" | "keep-alive" | "upgrade" | "expect" => {}
            _ => written.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat()),
        }
    }
    // A service that does not read such a body might take it for a request.
    if length > 0 && !["POST", "PUT", "PATCH"].contains(&method) {
        return Err(BAD_REQUEST);
    }
    let Some(body) = bytes[head..].get(..length) else { return Ok(None) };
    written.extend(format!("Content-Length: {length}\r\nConnection: close\r\n\r\n").as_bytes());
    written.extend(body);
    Ok(Some((exposed.service, written)))
}
