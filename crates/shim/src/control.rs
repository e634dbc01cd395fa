//! The shim's end of the control socket.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};

use crate::protocol::{self, Greeting, Request};

/// A connection that sends a longer line is closed.
const MAX_REQUEST_BYTES: usize = 64 * 1024;

pub(crate) struct Control {
    listener: UnixListener,
    greeting: Vec<u8>,
    clients: Vec<Client>,
}

struct Client {
    stream: UnixStream,
    unfinished: Vec<u8>,
}

impl Control {
    pub(crate) fn new(
        listener: UnixListener,
        greeting: &Greeting,
        first: UnixStream,
    ) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let mut control =
            Self { listener, greeting: protocol::line(greeting)?, clients: Vec::new() };
        control.greet(first);
        Ok(control)
    }

    pub(crate) fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.clients.iter().map(|client| client.stream.as_fd()).chain([self.listener.as_fd()])
    }

    /// Greets new connections and collects the requests that have arrived. Never blocks.
    pub(crate) fn requests(&mut self) -> Vec<Request> {
        while let Ok((stream, _)) = self.listener.accept() {
            self.greet(stream);
        }
        let mut requests = Vec::new();
        self.clients.retain_mut(|client| client.receive(&mut requests));
        requests
    }

    fn greet(&mut self, mut stream: UnixStream) {
        if stream.set_nonblocking(true).and_then(|()| stream.write_all(&self.greeting)).is_ok() {
            self.clients.push(Client { stream, unfinished: Vec::new() });
        }
    }
}

impl Client {
    /// Tells whether the connection is still of use.
    fn receive(&mut self, requests: &mut Vec<Request>) -> bool {
        let mut buffer = [0; 512];
        match self.stream.read(&mut buffer) {
            Ok(0) => return false,
            Ok(length) => self.unfinished.extend(&buffer[..length]),
            Err(error) => return error.kind() == ErrorKind::WouldBlock,
        }
        while let Some(end) = self.unfinished.iter().position(|byte| *byte == b'\n') {
            // A request that we do not know must not cost the agent its connection.
            requests.extend(serde_json::from_slice::<Request>(&self.unfinished[..end]).ok());
            self.unfinished.drain(..=end);
        }
        self.unfinished.len() <= MAX_REQUEST_BYTES
    }
}
