//! The mesh's certificate authority. It is made when first needed, and its key is stored encrypted.

use std::io;
use std::time::SystemTime;

use mesh::{Authority, Key};
use model::{Certificate, CertificateRequest, Items, NodeId, Stamps, VariableHeader, VariableId};

use crate::Server;
use crate::leader::Leader;
use crate::record::{Change, Record, VariableRecord};
use crate::state::State;

/// No variable can have this path, so neither can be passed off as the other.
const SEALED_AS: &str = "mesh:authority";
const KEY: &str = "key";

impl Server {
    pub(crate) async fn certify(
        &self,
        node: NodeId,
        request: &CertificateRequest,
    ) -> io::Result<Certificate> {
        let CertificateRequest { service, public_key, .. } = request;
        let cluster = {
            let state = self.read();
            state.cluster.filter(|_| is_entitled(&state, node, request))
        };
        let cluster = cluster.ok_or_else(|| {
            io::Error::other(format!("the node runs no such allocation of service {service:?}"))
        })?;
        let trust_domain = format!("{}.bowline", cluster.id);
        let stored = self.read().authority.clone();
        let stored = match stored {
            Some(stored) => stored,
            None => self.found_authority().await?,
        };
        let items = self.cipher.open(&stored)?;
        let authority = Authority::new(&trust_domain, items.0.get(KEY).map_or("", String::as_str))?;
        let lifetime = self.mesh.certificate_lifetime;
        Ok(Certificate {
            leaf: authority.certify(service, public_key, SystemTime::now(), lifetime)?,
            roots: vec![authority.root()?],
            trust_domain,
            renew_after: lifetime / 3,
        })
    }

    async fn found_authority(&self) -> io::Result<VariableRecord> {
        let id = VariableId { namespace: Default::default(), path: SEALED_AS.to_owned() };
        let items = Items([(KEY.to_owned(), Key::generate()?.private)].into());
        let sealed = self.cipher.seal(&id, &items)?;
        let new =
            VariableRecord { header: VariableHeader { id, stamps: Stamps::default() }, sealed };
        // Another node may have asked first.
        let work = move |leader: &mut Leader| {
            leader.write(|state, _| {
                Ok(match state.authority.clone() {
                    Some(first) => (Vec::new(), first),
                    None => (vec![vec![Change::Put(Record::Authority(new.clone()))]], new),
                })
            })
        };
        Ok(self.on_leader(work).await.map_err(io::Error::other)?.0)
    }
}

/// A node may have only the names of the services that were placed on it.
fn is_entitled(state: &State, node: NodeId, request: &CertificateRequest) -> bool {
    let group = || {
        let allocation = state.allocation(request.alloc)?;
        let is_there = allocation.node_id == node && allocation.is_assigned();
        state.version_of(allocation)?.job.group(&allocation.group).filter(|_| is_there)
    };
    let tasks = group().into_iter().flat_map(|group| &group.tasks);
    tasks.filter_map(|task| task.driver.proxy()).any(|proxy| proxy.service == request.service)
}
