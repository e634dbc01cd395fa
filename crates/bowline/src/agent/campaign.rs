//! A server on etcd: keeps its place in the queue, and leads or follows as that says.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Result, bail};
use api::view::Peer;
use cluster::{Caller, Member, Purpose};
use model::protocol::{LONGEST_SILENCE, PING_INTERVAL};
use store::etcd::{self, Campaign, Etcd, Tenure};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};

use super::accord;
use super::lead::Lead;
use super::serving::{DIED, Terms};

/// Between renewals of the lease, each of which also shows who leads.
const ROUND: Duration = Duration::from_millis(200);

pub(super) enum Nudge {
    Leave,
    /// Nothing listens any more at this address, which was the leader's.
    Dead(String),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the leader, {name}, advertises {address}, as this server does; give each server an \
     advertise.rpc of its own"
)]
struct SharedAddress {
    name: String,
    address: String,
}

pub(super) struct Candidacy {
    campaign: Campaign,
    member: Arc<Member>,
    me: Peer,
    terms: Arc<Terms>,
    /// While it leads, or loads the store in order to.
    leading: Option<JoinHandle<Result<()>>>,
    /// The leader's address, and the store's key as it is sealed.
    following: Option<(String, String)>,
    /// Watches that leader.
    vigil: JoinSet<()>,
    pub nudge: Sender<Nudge>,
    nudges: Receiver<Nudge>,
    /// What was last said of etcd, so that it is said once.
    complaint: Option<String>,
    /// The same of the other servers' settings.
    warnings: BTreeSet<String>,
}

impl Candidacy {
    pub(super) fn new(
        etcd: config::Etcd,
        member: Arc<Member>,
        me: &Peer,
        terms: Arc<Terms>,
    ) -> Result<Self> {
        let config::Etcd { endpoints, prefix, ca_file, identity, credentials } = etcd;
        let credentials = credentials.map(|(name, password)| (name, password.0));
        let settings = etcd::Settings { endpoints, prefix, ca_file, identity, credentials };
        // With the address, so that a copy of this machine is not taken for an earlier run.
        let id = format!("{} {}", member.fingerprint(), me.address);
        let campaign = Campaign::new(settings, &id, me)?;
        let (nudge, nudges) = mpsc::channel();
        Ok(Self {
            campaign,
            member,
            me: me.clone(),
            terms,
            leading: None,
            following: None,
            vigil: JoinSet::new(),
            nudge,
            nudges,
            complaint: None,
            warnings: BTreeSet::new(),
        })
    }

    /// Until it is told to leave, or until the store proves to be one that this server cannot use.
    pub(super) fn run(mut self, lead: &watch::Sender<Lead>) -> Result<()> {
        let outcome = loop {
            match self.round(lead) {
                Ok(()) if self.complaint.take().is_some() => tracing::info!("etcd answers again"),
                Ok(()) => {}
                Err(error) if may_pass(&error) => self.complain(error.to_string(), lead),
                Err(error) => break Err(error),
            }
            match self.nudges.recv_timeout(ROUND) {
                Ok(Nudge::Leave) => break Ok(()),
                // If this fails, the lease runs out by itself.
                Ok(Nudge::Dead(address)) => {
                    _ = self.campaign.depose(|it: Peer| it.address == address)
                }
                Err(_) => {}
            }
        };
        self.campaign.resign();
        outcome
    }

    fn round(&mut self, lead: &watch::Sender<Lead>) -> Result<()> {
        if let Some(ended) = self.leading.take_if(|term| term.is_finished()) {
            self.campaign.resign();
            Handle::current().block_on(ended)??;
        }
        let servers: Vec<Peer> = self.campaign.renew()?;
        let leader = servers.first().cloned();
        self.member.note_servers(servers.iter().map(|server| server.address.clone()));
        let warnings = accord::warnings(&self.me, &servers);
        warnings.difference(&self.warnings).for_each(|warning| tracing::warn!("{warning}"));
        self.warnings = warnings;
        let is_secret_agreed = accord::share_a_secret(&self.me, &servers);
        self.terms.servers.send_replace(servers);
        if self.leading.is_some() {
            return Ok(());
        }
        if let Some(tenure) = self.campaign.tenure() {
            (self.following, self.vigil) = (None, JoinSet::new());
            lead.send_replace(Lead::Soon);
            // It may be a slip, which would shut out every client.
            if !is_secret_agreed && self.has_new_secret()? {
                self.campaign.resign();
                return Ok(());
            }
            let store = self.campaign.open(server::FORMAT)?;
            self.leading =
                Some(tokio::spawn(term(self.terms.clone(), store, tenure, lead.clone())));
            return Ok(());
        }
        let leader = match leader {
            Some(Peer { address, .. }) if address != self.me.address => Some(address),
            Some(Peer { name, address, .. }) if name != self.me.name => {
                bail!(SharedAddress { name, address })
            }
            _ => None,
        };
        let now = leader.zip(self.campaign.read(server::KEY_RECORD)?);
        if now != self.following || matches!(*lead.borrow(), Lead::Unknown(..)) {
            self.vigil = JoinSet::new();
            lead.send_replace(now.as_ref().map_or(Ok(Lead::Soon), |now| self.follow(now))?);
            self.following = now;
        }
        Ok(())
    }

    fn has_new_secret(&mut self) -> Result<bool> {
        let record = self.campaign.read(server::KEY_RECORD)?;
        Ok(record.is_some_and(|record| !self.terms.key_home.secret_opens(&record)))
    }

    fn follow(&mut self, (leader, sealed_key): &(String, String)) -> Result<Lead> {
        let key = self.terms.key_home.key_in(sealed_key)?;
        let Some(authority) = self.terms.trust(&key)? else { return Ok(Lead::Soon) };
        tracing::info!("following the leader at {leader}");
        let caller = Caller::of_server(self.member.clone(), &authority, Some(leader.clone()))?;
        let caller = Arc::new(caller);
        self.vigil.spawn(keep_vigil(caller.clone(), self.nudge.clone()));
        Ok(Lead::Elsewhere(caller))
    }

    fn complain(&mut self, why: String, lead: &watch::Sender<Lead>) {
        // A follower may still reach a leader that etcd still answers.
        let is_following = self.following.is_some() && self.campaign.has_place();
        if self.leading.is_none() && !is_following {
            let caller = lead.borrow().caller().cloned().or_else(|| {
                let authority = self.terms.authority.borrow().clone()?;
                Caller::of_server(self.member.clone(), &authority, None).ok().map(Arc::new)
            });
            lead.send_replace(Lead::Unknown(why.clone(), caller));
        }
        if self.complaint.replace(why.clone()).is_none() {
            tracing::error!("{why}; running tasks are not affected, trying again");
        }
    }
}

async fn term(
    terms: Arc<Terms>,
    store: Etcd,
    tenure: Tenure,
    lead: watch::Sender<Lead>,
) -> Result<()> {
    let servers = terms.servers.subscribe();
    let term = Arc::new(spawn_blocking(move || terms.begin(store, Some(tenure))).await??);
    tracing::info!("this server now leads");
    lead.send_replace(Lead::Here(term.clone()));
    let mut has_died = false;
    while term.is_valid() && !has_died {
        has_died = tokio::time::timeout(ROUND / 2, term.server.ended()).await.is_ok();
        if servers.borrow().len() == 1 {
            term.company.renew();
        } else if term.company.has_lacked_for(LONGEST_SILENCE) {
            tracing::error!(
                "stepping down, since no other machine has reached the cluster port for \
                 {LONGEST_SILENCE:?}; check the firewall, and advertise.rpc"
            );
            break;
        }
    }
    if has_died && !term.server.is_retired() {
        bail!(DIED);
    }
    term.server.retire();
    lead.send_replace(Lead::Soon);
    tracing::warn!("this server no longer leads; running tasks are not affected");
    Ok(())
}

/// A leader whose connection has closed, and whose port is then shut, need not be waited for.
async fn keep_vigil(caller: Arc<Caller>, nudge: Sender<Nudge>) {
    loop {
        if let Ok((leader, mut stream)) = caller.call(Purpose::Vigil).await {
            // Each new call shows the leader that it can be reached.
            if tokio::time::timeout(PING_INTERVAL, stream.read_u8()).await.is_err() {
                continue;
            }
            // A dying process closes its sockets one by one, and is slow to if it is large.
            for _ in 0..10 {
                let called = tokio::time::timeout(ROUND, TcpStream::connect(&leader)).await;
                if called
                    .is_ok_and(|it| it.is_err_and(|it| it.kind() == ErrorKind::ConnectionRefused))
                {
                    let _ = nudge.send(Nudge::Dead(leader));
                    break;
                }
                tokio::time::sleep(ROUND / 10).await;
            }
        }
        tokio::time::sleep(ROUND).await;
    }
}

/// Whether it is the state of etcd or of another server that is in the way, and not this one's.
fn may_pass(error: &anyhow::Error) -> bool {
    let from_store = match error.downcast_ref() {
        Some(server::Error::Store(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    let from_etcd = match from_store {
        Some(store::Error::Etcd(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    error.is::<SharedAddress>()
        || from_etcd.is_some_and(|error| !matches!(error, etcd::Error::Foreign(_)))
}
