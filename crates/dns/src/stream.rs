//! Messages over TCP, each after its length.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// `patience` is for the whole message, so a peer gains nothing by sending it byte by byte.
pub(crate) fn receive(stream: &TcpStream, patience: Duration) -> io::Result<Vec<u8>> {
    let mut reader = Until { stream, deadline: Instant::now() + patience };
    let mut length = [0; 2];
    reader.read_exact(&mut length)?;
    let mut message = vec![0; u16::from_be_bytes(length).into()];
    reader.read_exact(&mut message)?;
    Ok(message)
}

pub(crate) fn send(mut stream: &TcpStream, message: &[u8], patience: Duration) -> io::Result<()> {
    let length = u16::try_from(message.len()).map_err(io::Error::other)?;
    stream.set_write_timeout(Some(patience))?;
    stream.write_all(&[&length.to_be_bytes(), message].concat())
}

struct Until<'a> {
    stream: &'a TcpStream,
    deadline: Instant,
}

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.checked_duration_since(Instant::now());
        self.stream.set_read_timeout(Some(left.ok_or(ErrorKind::TimedOut)?))?;
        self.stream.read(buffer)
    }
}
