//! Named steps at which a test can kill the agent. Internal to Bowline.
//!
//! Only a debug build has them. If the file that [`VARIABLE`] names holds the name of a step, the
//! agent removes that file when it gets there, and dies of `SIGKILL`.

use std::{env, fs, thread};

use rustix::process::{Signal, getpid, kill_process};

pub const VARIABLE: &str = "BOWLINE_FAILPOINT";

/// Declares each step once, with the lists that tests go through.
macro_rules! steps {
    ($($list:ident: $($step:ident),+;)+) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Step { $($($step),+),+ }
        $(pub const $list: &[Step] = &[$(Step::$step),+];)+
    };
}

steps! {
    OF_ANY_CHANGE: JobSaved, PlanMade, PlanSaved, AssignmentReceived, ReportReceived, ReportSaved;
    OF_A_START: NetworkIntended, NamespaceMade, NetworkAdded, NetworkSaved, DirectoriesMade,
        ShimSpawned, TaskStarted;
    OF_A_STOP: StopSent, TaskEnded, EndSaved, NetworkCondemned, NetworkDetached, NetworkDeleted,
        AllocationOver;
    OF_A_PURGE: FilesRemoved;
    OF_A_RENDER: TemplateChanged;
}

#[inline(always)]
pub fn reach(step: Step) {
    if cfg!(debug_assertions)
        && let Some(path) = env::var_os(VARIABLE)
        && fs::read_to_string(&path).is_ok_and(|armed| armed == format!("{step:?}"))
    {
        let _ = fs::remove_file(path);
        // Unlike an abort, this leaves no core file.
        let _ = kill_process(getpid(), Signal::KILL);
        loop {
            thread::park();
        }
    }
}
