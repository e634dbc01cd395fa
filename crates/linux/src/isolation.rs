//! The namespaces and privileges of a single-threaded process that is about to become a task.

use std::{io, panic};

use rustix::process::{Gid, Uid};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug)]
pub enum Namespace {
    Mount,
    Ipc,
    Uts,
    /// Takes effect for the next child, which becomes its pid 1.
    Pid,
}

/// Leaves a namespace for a new one.
pub fn unshare(namespace: Namespace) -> io::Result<()> {
    let flag = match namespace {
        Namespace::Mount => UnshareFlags::NEWNS,
        Namespace::Ipc => UnshareFlags::NEWIPC,
        Namespace::Uts => UnshareFlags::NEWUTS,
        Namespace::Pid => UnshareFlags::NEWPID,
    };
    // SAFETY: none of these flags splits the descriptor table.
    Ok(unsafe { thread::unshare_unsafe(flag) }?)
}

/// For work that changes namespaces, which must not outlast it.
pub(crate) fn on_own_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().spawn_scoped(scope, work)?;
        worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

impl Identity {
    /// Becomes this user. Unless that is root, all capabilities are lost.
    pub fn assume(&self) -> io::Result<()> {
        let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
        let groups: Vec<_> = self.groups.iter().copied().map(Gid::from_raw).collect();
        thread::set_thread_groups(&groups)?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        Ok(thread::set_thread_res_uid(uid, uid, uid)?)
    }

    /// Becomes this user with the capabilities in `mask`, and no way to gain others. They
    /// survive an exec. Those that this process lacks are left out.
    pub fn assume_with_capabilities(&self, mask: u64) -> io::Result<()> {
        let mut kept =
            CapabilitySet::from_bits_retain(mask) & thread::capabilities(None)?.permitted;
        for capability in (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
            match thread::capability_is_in_bounding_set(capability) {
                Ok(true) if kept.contains(capability) => {}
                Ok(true) => thread::remove_capability_from_bounding_set(capability)?,
                Ok(false) => kept.remove(capability),
                // The kernel knows no more of them.
                Err(_) => break,
            }
        }
        thread::set_keep_capabilities(true)?;
        self.assume()?;
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: kept };
        thread::set_capabilities(None, sets)?;
        let each = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
        for capability in each.filter(|capability| kept.contains(*capability)) {
            thread::configure_capability_in_ambient_set(capability, true)?;
        }
        Ok(())
    }
}

/// Whether this process may make namespaces and mounts.
pub fn may_isolate() -> bool {
    thread::capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN))
}
