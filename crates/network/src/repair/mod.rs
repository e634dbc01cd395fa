//! Keeps live sandboxes working when other programs damage the host's network.
//!
//! One lock holds the claims. A repair has it from start to end; an ADD takes it only to enter its
//! finished work, and a DEL only to strike that out before it begins. So a repair never sees half
//! of either, and never waits for a plugin.

mod old_nomad;
mod orphans;
mod pace;
mod repairer;
mod report;
mod resolvers;
mod subnets;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use netlink::news::Bell;
use orphans::Notes;
pub use orphans::refuse_newer;
use plugins::repair::{Claim, Claims, Watch};
pub use repairer::Repairer;
pub use report::Report;
use subnets::Subnets;

use crate::overlay::Memory;
use crate::record::check_version;
use crate::{Attachment, Error, Intent, Network, availability, plan};

/// What an agent has when it starts.
pub struct Holdings<'a> {
    /// The same after each restart, and unlike any other agent's.
    pub agent: &'a str,
    /// A folder that is this agent's alone.
    pub folder: PathBuf,
    pub sandboxes: Vec<(&'a Intent, &'a Attachment)>,
    /// Of allocations in host mode, by id.
    pub host_ports: BTreeMap<String, Vec<SocketAddr>>,
}

pub(crate) struct Keeper {
    state: Mutex<State>,
    notes: Notes,
    bell: Bell,
}

pub(crate) struct State {
    pub(crate) claims: Claims,
    pub(crate) subnets: Subnets,
    /// Where the DNS server listens.
    resolvers: Vec<SocketAddr>,
    /// How often other programs have been seen at work.
    alarms: u64,
    pub(crate) needs_repair: bool,
    /// A sandbox has gone, and may have been the last of an old subnet.
    needs_tidying: bool,
}

impl Keeper {
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.notes.folder
    }

    /// Wakes the repairer.
    pub(crate) fn ring(&self) {
        self.bell.ring();
    }
}

impl Network {
    /// From now on, sandboxes are looked after by whoever runs the [`Repairer`]. Call it once,
    /// before anything is planned. Without root there is nothing to look after.
    pub fn keep(self: &Arc<Self>, holdings: Holdings) -> Result<Option<Repairer>, Error> {
        if !availability::is_privileged() {
            return Ok(None);
        }
        let watch = Watch::open(&self.host)?;
        *self.overlay() = Memory::read(&holdings.folder).unwrap_or_else(|error| {
            tracing::warn!("{error}; the overlay waits for a server");
            Memory::default()
        });
        let mut state = State {
            claims: Claims::new(holdings.agent, holdings.host_ports),
            subnets: Subnets::recall(&holdings.folder, &self.present_settings())?,
            resolvers: Vec::new(),
            alarms: 0,
            needs_repair: true,
            needs_tidying: true,
        };
        for (intent, attachment) in holdings.sandboxes {
            let is_known = check_version(intent.version.max(attachment.version)).is_ok();
            let boots = [&intent.boot_id, &self.boot_id];
            if !is_known || (boots[0] != boots[1] && !boots.iter().any(|it| it.is_empty())) {
                continue;
            }
            let id = &intent.arguments.container_id;
            state.subnets.enter(intent, attachment);
            match self.claim(intent, attachment) {
                Ok(claim) => claim.into_iter().for_each(|claim| state.claims.adopt(id, claim)),
                Err(error) => tracing::warn!(alloc = %id, "{}", unkept(&error)),
            }
        }
        self.resume_overlay(&mut state);
        let (notes, bell) = (Notes::new(holdings.folder), watch.bell());
        self.keeper.get_or_init(|| Keeper { state: Mutex::new(state), notes, bell });
        Ok(Some(Repairer::new(self.clone(), watch)))
    }

    /// Lets containers reach the ports of an allocation in host mode, though the host's firewall
    /// drops what comes in. Call it with none when the allocation ends.
    pub fn set_host_ports(&self, alloc_id: &str, ports: Vec<SocketAddr>) -> Result<(), Error> {
        let Some(keeper) = self.keeper.get() else { return Ok(()) };
        Ok(keeper.lock().claims.set_host_ports(&self.host, alloc_id, ports)?)
    }

    /// Runs an ADD, and looks after what it made.
    pub(crate) fn kept(
        &self,
        intent: &Intent,
        add: impl FnOnce() -> Result<Attachment, Error>,
    ) -> Result<Attachment, Error> {
        let Some(keeper) = self.keeper.get() else { return add() };
        let alarms = keeper.lock().alarms;
        keeper.notes.begin(self, intent)?;
        let mut attachment = add()?;
        let enter = |claim| {
            let mut state = keeper.lock();
            let was_idle = state.claims.is_empty();
            // The subnet may have been changed since it was planned.
            let is_late = state.subnets.enter(intent, &attachment);
            if is_late {
                state.subnets.keep_gateways(&self.settings.bridge_name, &attachment);
            }
            state.needs_tidying |= is_late;
            let is_harmed = state.claims.add(&self.host, &intent.arguments.container_id, claim);
            // Damage in the middle of the ADD was repaired for all but this sandbox.
            state.needs_repair |= state.alarms != alarms || !matches!(is_harmed, Ok(false));
            if was_idle || is_late || state.needs_repair {
                keeper.bell.ring();
            }
        };
        match self.claim(intent, &attachment) {
            Ok(claim) => claim.into_iter().for_each(enter),
            Err(error) => attachment.warnings.push(unkept(&error)),
        }
        Ok(attachment)
    }

    /// Runs a DEL, once nothing of the sandbox can be put back any more.
    pub(crate) fn released(
        &self,
        intent: &Intent,
        delete: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(keeper) = self.keeper.get() else { return delete() };
        let id = &intent.arguments.container_id;
        keeper.lock().claims.remove(id);
        delete()?;
        keeper.notes.end(id);
        let mut state = keeper.lock();
        if state.subnets.leave(id) || state.subnets.has_former() {
            state.needs_tidying = true;
            keeper.bell.ring();
        }
        Ok(())
    }

    /// No repair runs while this is held.
    pub(crate) fn hold_still(&self) -> Option<MutexGuard<'_, State>> {
        self.keeper.get().map(Keeper::lock)
    }

    fn claim(&self, intent: &Intent, attachment: &Attachment) -> Result<Option<Claim>, Error> {
        let mut list = intent.list.clone();
        // Turning hairpin on can break nothing. Turning it off would cut open connections.
        if intent.is_bridge_mode() && self.settings.hairpin {
            plan::allow_hairpin(&mut list);
        }
        let calls = self.runtime.calls(&list, &intent.arguments);
        let is_built_in =
            |kind: &str| intent.implementations.get(kind) == Some(&cni::Source::BuiltIn);
        Ok(Claim::of(&calls, &attachment.result, is_built_in)?)
    }
}

impl Intent {
    fn is_bridge_mode(&self) -> bool {
        !self.configured && self.list.name == plan::NETWORK
    }
}

fn unkept(error: &Error) -> String {
    format!("this network will not be repaired if another program damages it: {error}")
}
