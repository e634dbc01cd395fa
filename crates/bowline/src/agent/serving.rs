//! An agent's part as a server: its store, its terms of leadership and its cluster port.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow, bail};
use api::view::Peer;
use cluster::Authority;
use config::Config;
use server::{AccessControl, Identity, KeyHome, Server};
use store::etcd::Tenure;
use store::{Sqlite, Store};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};

use super::campaign::{Candidacy, Nudge};
use super::company::Company;
use super::lead::{Lead, Term};
use super::membership::Membership;
use super::port;

/// What each term is made from.
pub(super) struct Terms {
    config: Config,
    me: Peer,
    access: AccessControl,
    pub key_home: KeyHome,
    membership: Option<Membership>,
    /// The living servers, with the leader first.
    pub servers: watch::Sender<Vec<Peer>>,
    pub authority: watch::Sender<Option<Arc<Authority>>>,
}

impl Terms {
    /// Loads the store.
    pub(super) fn begin(
        &self,
        store: impl Store + 'static,
        tenure: Option<Tenure>,
    ) -> Result<Term> {
        let Config { retention, graces, mesh, overlay, .. } = self.config;
        let server = Server::start(
            Box::new(store),
            self.key_home.clone(),
            retention,
            graces,
            mesh,
            overlay,
        )?;
        self.trust(&server.key())?;
        let Peer { name, region, datacenter, .. } = self.me.clone();
        let is_guarded = self.config.access_control.unwrap_or_else(|| server.is_bootstrapped());
        if is_guarded && self.config.access_control.is_none() {
            tracing::warn!(
                "access control stays on, since the cluster has been bootstrapped; say so with \
                 acl {{ enabled = true }}, or turn it off with enabled = false"
            );
        }
        let identity = Identity {
            name,
            region,
            datacenter,
            servers: self.servers.subscribe(),
            access: is_guarded.then(|| self.access.clone()),
        };
        let (api, consul) = (server.router(identity.clone()), server.consul_router(identity));
        Ok(Term { server, api, consul, tenure, company: Company::new() })
    }

    /// Gives the cluster port the certificates that follow from the store's key.
    pub(super) fn trust(&self, key: &[u8]) -> Result<Option<Arc<Authority>>> {
        let authority = self.membership.as_ref().map(|it| Authority::new(key, &it.secret));
        let authority = authority.transpose()?.map(Arc::new);
        self.authority.send_replace(authority.clone());
        Ok(authority)
    }
}

/// A server whose ports are open and whose embedded store is loaded, and that answers nobody yet.
pub(super) struct Prepared {
    terms: Arc<Terms>,
    sockets: Vec<TcpListener>,
    backing: Backing,
}

enum Backing {
    Embedded(PathBuf, Term),
    Etcd(Box<Candidacy>),
}

impl Prepared {
    /// Puts the address of the cluster port in `me`, if there is one.
    pub(super) async fn new(
        config: &Config,
        dir: PathBuf,
        me: &mut Peer,
        membership: Option<Membership>,
    ) -> Result<Self> {
        let mut sockets = Vec::new();
        if let Some(membership) = &membership {
            (sockets, me.address) = port::open(&membership.settings, config).await?;
        }
        let etcd =
            membership.clone().and_then(|it| Some((it.settings.etcd?, it.member, it.secret)));
        let etcd_key = dir.join("etcd.key");
        if etcd.is_none() && etcd_key.exists() {
            bail!(
                "this server has kept its state in etcd, and now has no server.etcd block. Put the \
                 block back. Or, to leave etcd: save a snapshot, delete {}, start, and restore",
                etcd_key.display()
            );
        }
        let terms = Arc::new(Terms {
            config: config.clone(),
            me: me.clone(),
            access: AccessControl {
                token_lifetimes: config.token_lifetimes.clone(),
                reset_file: dir.join("acl-bootstrap-reset"),
            },
            key_home: match &etcd {
                Some((_, _, secret)) => KeyHome::in_store(etcd_key, secret),
                None => KeyHome::beside_store(dir.join("bowline.key")),
            },
            membership,
            servers: watch::Sender::new(vec![me.clone()]),
            authority: watch::Sender::default(),
        });
        let path = dir.join("bowline.db");
        let backing = match etcd {
            Some((etcd, member, _)) => {
                terms.key_home.last_known().map(|key| terms.trust(&key)).transpose()?;
                Backing::Etcd(Box::new(Candidacy::new(etcd, member, me, terms.clone())?))
            }
            None => Backing::Embedded(
                path.clone(),
                terms.begin(Sqlite::open(&path, server::FORMAT)?, None)?,
            ),
        };
        Ok(Self { terms, sockets, backing })
    }

    pub(super) fn start(self, lead: watch::Sender<Lead>) -> Serving {
        let Self { terms, sockets, backing } = self;
        for socket in sockets {
            let (lead, servers) = (lead.subscribe(), terms.servers.subscribe());
            let receive = move |visitor| port::receive(visitor, lead.clone(), servers.clone());
            tokio::spawn(cluster::listen(socket, terms.authority.subscribe(), receive));
        }
        match backing {
            Backing::Embedded(path, term) => {
                let term = Arc::new(term);
                lead.send_replace(Lead::Here(term.clone()));
                Serving { task: tokio::spawn(lead_alone(terms, path, term, lead)), nudge: None }
            }
            Backing::Etcd(candidacy) => {
                let nudge = Some(candidacy.nudge.clone());
                Serving { task: spawn_blocking(move || candidacy.run(&lead)), nudge }
            }
        }
    }
}

pub(super) struct Serving {
    task: JoinHandle<Result<()>>,
    /// `None` with an embedded store.
    nudge: Option<mpsc::Sender<Nudge>>,
}

impl Serving {
    pub(super) async fn failed(&mut self) -> anyhow::Error {
        match (&mut self.task).await {
            Ok(Err(error)) => error,
            _ => anyhow!(DIED),
        }
    }

    /// Lets the next server lead at once.
    pub(super) async fn resign(self) {
        if self.nudge.is_some_and(|nudge| nudge.send(Nudge::Leave).is_ok()) {
            let _ = self.task.await;
        }
    }
}

pub(super) const DIED: &str = "the server has failed; tasks keep running. Start the agent again";

/// With an embedded store, only a restore ends a term.
async fn lead_alone(
    terms: Arc<Terms>,
    path: PathBuf,
    mut term: Arc<Term>,
    lead: watch::Sender<Lead>,
) -> Result<()> {
    loop {
        term.server.ended().await;
        if !term.server.is_retired() {
            bail!(DIED);
        }
        let (terms, path) = (terms.clone(), path.clone());
        let begin = move || terms.begin(Sqlite::open(&path, server::FORMAT)?, None);
        term = Arc::new(spawn_blocking(begin).await??);
        lead.send_replace(Lead::Here(term.clone()));
    }
}
