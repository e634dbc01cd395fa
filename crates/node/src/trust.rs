//! What the node's proxies need of the server: intentions, and certificates.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{AllocId, Certificate, CertificateRequest, Intentions, Verdict};
use tokio::sync::{oneshot, watch};

pub(crate) type Issued = Result<Certificate, String>;

#[derive(Default)]
pub(crate) struct Trust {
    /// With the default. `None` until a server has sent them.
    pub intentions: watch::Sender<Option<Arc<(Intentions, Verdict)>>>,
    pub waiting: watch::Sender<BTreeMap<CertificateRequest, oneshot::Sender<Issued>>>,
}

impl Trust {
    /// Waits for as long as no server answers.
    pub(crate) async fn credentials(
        &self,
        alloc: AllocId,
        service: &str,
    ) -> Result<(String, Certificate), String> {
        let key = mesh::Key::generate().map_err(|error| error.to_string())?;
        let request =
            CertificateRequest { alloc, service: service.to_owned(), public_key: key.public };
        let (reply, answer) = oneshot::channel();
        self.waiting.send_modify(|waiting| {
            waiting.retain(|_, reply| !reply.is_closed());
            waiting.insert(request, reply);
        });
        Ok((key.private, answer.await.map_err(|error| error.to_string())??))
    }

    /// Those not among `sent`, which is what one connection has carried and is brought up to date.
    pub(crate) fn unsent(
        &self,
        sent: &mut BTreeSet<CertificateRequest>,
    ) -> Vec<CertificateRequest> {
        let before = std::mem::replace(sent, self.waiting.borrow().keys().cloned().collect());
        sent.difference(&before).cloned().collect()
    }

    pub(crate) fn receive(&self, request: &CertificateRequest, issued: Issued) {
        self.waiting.send_if_modified(|waiting| {
            if let Some(reply) = waiting.remove(request) {
                // Its allocation may have ended.
                let _ = reply.send(issued);
            }
            false
        });
    }
}
