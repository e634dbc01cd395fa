//! One request and its answer.
//!
//! It speaks HTTP/1.0, whose answers are never chunked and end with the connection. So what follows
//! the head is a plain socket, whether it carries JSON, a task's output or a terminal.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Engine, Error, version};

/// A daemon that starts many containers at once is slow to answer for each.
const PATIENCE: Duration = Duration::from_secs(300);
const MAX_HEAD_BYTES: usize = 16 * 1024;
pub(crate) const MAX_BODY_BYTES: u64 = 64 * 1024 * 1024;
const SPECIAL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Makes text one part of a path, or one value of a query.
pub(crate) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, SPECIAL).to_string()
}

pub(crate) struct Request<'a> {
    engine: &'a Engine,
    method: &'static str,
    target: String,
    headers: String,
    patience: Option<Duration>,
}

impl Engine {
    /// `target` has no version.
    pub(crate) fn request(&self, method: &'static str, target: &str) -> Request<'_> {
        let (target, headers) = (target.to_owned(), String::new());
        Request { engine: self, method, target, headers, patience: Some(PATIENCE) }
    }

    pub(crate) fn unreachable(&self, cause: io::Error) -> Error {
        let timed_out = cause.kind() == ErrorKind::WouldBlock;
        let cause = if timed_out { ErrorKind::TimedOut.into() } else { cause };
        Error::Unreachable { socket: self.socket.clone(), cause }
    }

    /// Reads an answer's body.
    pub(crate) fn decode<T: DeserializeOwned>(&self, answer: UnixStream) -> Result<T, Error> {
        let mut body = Vec::new();
        answer.take(MAX_BODY_BYTES).read_to_end(&mut body).map_err(|it| self.unreachable(it))?;
        serde_json::from_slice(&body).map_err(|error| match error.is_eof() {
            true => self.unreachable(ErrorKind::UnexpectedEof.into()),
            false => Error::Garbled(error.to_string()),
        })
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, target: &str) -> Result<T, Error> {
        self.decode(self.request("GET", target).send()?)
    }
}

impl Request<'_> {
    /// `value` must be one line.
    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// The longest silence, in the head or the body. `None` waits for ever.
    pub(crate) fn patience(self, patience: Option<Duration>) -> Self {
        Self { patience, ..self }
    }

    /// Gives the connection at the start of a successful answer's body.
    pub(crate) fn send(self) -> Result<UnixStream, Error> {
        self.send_body(io::empty(), 0)
    }

    pub(crate) fn send_json(self, body: &Value) -> Result<UnixStream, Error> {
        let body = body.to_string();
        self.header("Content-Type", "application/json")
            .send_body(body.as_bytes(), body.len() as u64)
    }

    pub(crate) fn send_archive(self, tar: impl Read, length: u64) -> Result<UnixStream, Error> {
        self.header("Content-Type", "application/x-tar").send_body(tar, length)
    }

    fn send_body(self, body: impl Read, length: u64) -> Result<UnixStream, Error> {
        let Self { engine, method, target, headers, patience } =
            self.header("Content-Length", &length.to_string());
        let open = |method: &str, target: &str, headers: &str| {
            let mut stream = UnixStream::connect(&engine.socket)?;
            stream.set_read_timeout(patience)?;
            stream.set_write_timeout(patience)?;
            let head = format!("{method} {target} HTTP/1.0\r\nHost: docker\r\n{headers}\r\n");
            stream.write_all(head.as_bytes()).map(|()| stream)
        };
        let exchange = || {
            // Nothing follows that is wanted, so the head can be read in one piece.
            let ping = |target: &str| read_head(&mut BufReader::new(open("GET", target, "")?));
            let version = version::agree(ping)?;
            let mut stream = open(method, &format!("{version}{target}"), &headers)?;
            match io::copy(&mut body.take(length), &mut stream) {
                // It may have refused before it had read all, and its reason is worth having.
                Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error),
                _ => Ok((read_head(&mut stream)?, stream)),
            }
        };
        let (head, stream) = exchange().map_err(|cause| engine.unreachable(cause))?;
        match status(&head).ok_or_else(|| Error::Garbled("it is not HTTP".to_owned()))? {
            ..300 | 304 => Ok(stream),
            // Docker redirects a path that it has tidied, such as one with `//` in an image's name.
            300..400 => {
                Err(Error::Refused { status: 400, message: "invalid reference format".to_owned() })
            }
            status => Err(Error::Refused { status, message: reason(stream, status) }),
        }
    }
}

/// Byte by byte, so that none of the body is taken.
fn read_head(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if head.len() == MAX_HEAD_BYTES {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}

pub(crate) fn status(head: &[u8]) -> Option<u16> {
    str::from_utf8(head.strip_prefix(b"HTTP/1.")?.get(2..5)?).ok()?.parse().ok()
}

fn reason(stream: UnixStream, status: u16) -> String {
    #[derive(Deserialize)]
    struct Refusal {
        message: String,
    }
    let mut body = String::new();
    let _ = stream.take(MAX_HEAD_BYTES as u64).read_to_string(&mut body);
    match serde_json::from_str(&body) {
        Ok(Refusal { message }) => message,
        Err(_) => format!("status {status}: {}", body.trim()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_the_head_leaves_the_whole_body() {
        let mut answer = &b"HTTP/1.0 404 Not Found\r\nA: b\r\n\r\n\r\nbody"[..];
        assert_eq!(status(&read_head(&mut answer).unwrap()), Some(404));
        assert_eq!(answer, b"\r\nbody");
    }

    #[test]
    fn a_name_cannot_leave_its_place_in_a_request() {
        assert_eq!(escaped("../a?b=c&d \r\n"), "%2E%2E%2Fa%3Fb%3Dc%26d%20%0D%0A");
    }
}
