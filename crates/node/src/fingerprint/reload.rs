//! The settings that SIGHUP can change, for the threads that describe the node.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::event::{EventfdFlags, eventfd};

use crate::Error;

pub(crate) struct Reloadable {
    client: Mutex<Arc<config::Client>>,
    pub(super) for_addresses: Bell,
    pub(super) for_cni: Bell,
}

impl Reloadable {
    pub(crate) fn new(client: config::Client) -> Result<Self, Error> {
        let client = Mutex::new(Arc::new(client));
        Ok(Self { client, for_addresses: Bell::new()?, for_cni: Bell::new()? })
    }

    pub(super) fn client(&self) -> Arc<config::Client> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn replace(&self, client: config::Client) {
        *self.client.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(client);
        self.look_again();
    }

    /// Has the node described afresh.
    pub(crate) fn look_again(&self) {
        for bell in [&self.for_addresses, &self.for_cni] {
            // It fails only if it is ringing already.
            let _ = rustix::io::write(bell, &1_u64.to_ne_bytes());
        }
    }
}

/// Readable from a reload until it is heard.
pub(super) struct Bell(OwnedFd);

impl Bell {
    fn new() -> Result<Self, Error> {
        let made = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).map(Self);
        made.map_err(|cause| Error::System { action: "make an eventfd", cause: cause.into() })
    }

    pub(super) fn has_rung(&self) -> bool {
        rustix::io::read(self, &mut [0; 8]).is_ok()
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
