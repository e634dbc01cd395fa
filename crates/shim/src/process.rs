//! Reaches a task's processes from its `started` record alone, which works with a shim of any
//! version, or with none. Ask only about this boot's.

use std::fs::File;
use std::io::{self, ErrorKind};

use linux::cgroup;
use linux::process::{parent, start_ticks};
use rustix::process::{Pid, Signal, kill_process_group, pidfd_send_signal};

use crate::protocol::Started;

impl Started {
    pub fn usage(&self) -> cgroup::Usage {
        self.cgroups.usage()
    }

    /// Signals the main process.
    pub fn signal(&self, number: i32) -> io::Result<()> {
        let signal = Signal::from_named_raw(number).ok_or(ErrorKind::InvalidInput)?;
        Ok(pidfd_send_signal(self.open_process()?, signal)?)
    }

    /// The main process's folder in `/proc`, which can never come to mean another process.
    pub(crate) fn open_process(&self) -> io::Result<File> {
        let dir = File::open(format!("/proc/{}", self.pid)).ok();
        dir.filter(|_| self.main_process().is_some())
            .ok_or_else(|| io::Error::new(ErrorKind::NotFound, "the task has ended"))
    }

    pub(crate) fn is_child_of_its_shim(&self) -> bool {
        self.main_process().and_then(parent).map(Pid::as_raw_pid) == Some(self.shim_pid)
    }

    /// For a task whose shim has died. Its cgroups go too.
    pub(crate) fn kill_all(&self) -> Result<(), cgroup::Error> {
        if let Some(leader) = self.main_process() {
            let _ = kill_process_group(leader, Signal::KILL);
        }
        self.cgroups.destroy()
    }

    /// `None` once it has ended, even if another process has its number.
    fn main_process(&self) -> Option<Pid> {
        let same = |pid: &Pid| self.start_ticks.is_some() && start_ticks(*pid) == self.start_ticks;
        Pid::from_raw(self.pid.max(0)).filter(|pid| !pid.is_init()).filter(same)
    }
}
