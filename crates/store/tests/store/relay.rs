//! A relay in front of etcd that loses the answer to one request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, thread};

use testkit::{Etcd, wait_until};

/// Marks the request.
pub(crate) const UNANSWERED: &str = "unanswered";

#[derive(Default)]
pub(crate) struct Relay {
    has_struck: AtomicBool,
    /// The request is held back when it comes again, until this is set.
    pub passes_repeats: AtomicBool,
}

impl Relay {
    /// Gives its endpoint too.
    pub(crate) fn start() -> io::Result<(Arc<Self>, String)> {
        let (relay, listener) = (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0")?);
        let (shared, endpoint) = (relay.clone(), format!("http://{}", listener.local_addr()?));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let relay = shared.clone();
                thread::spawn(move || relay.serve(&client));
            }
        });
        Ok((relay, endpoint))
    }

    fn serve(&self, client: &TcpStream) -> io::Result<()> {
        let etcd = &TcpStream::connect(format!("127.0.0.1:{}", Etcd::port(0)))?;
        let is_muted = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| pass(etcd, client, |_| !is_muted.load(SeqCst)));
            pass(client, etcd, |bytes| {
                if String::from_utf8_lossy(bytes).contains(UNANSWERED) {
                    match self.has_struck.swap(true, SeqCst) {
                        false => is_muted.store(true, SeqCst),
                        true => wait_until("leave to repeat", || self.passes_repeats.load(SeqCst)),
                    }
                }
                true
            })
        })
    }
}

fn pass(
    mut from: &TcpStream,
    mut to: &TcpStream,
    is_passed: impl Fn(&[u8]) -> bool,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if is_passed(&buffer[..length]) {
            to.write_all(&buffer[..length])?;
        }
    }
    to.shutdown(Shutdown::Both)
}
