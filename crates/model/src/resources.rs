//! The processor time, memory and disk that a group asks for.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// In a job, exactly one of this and `cores` is 0.
    pub cpu_mhz: u32,
    #[serde(default)]
    pub cores: u16,
    /// What is set aside for it on the node.
    pub memory_mb: u32,
    #[serde(default)]
    pub memory_max: Option<MemoryMax>,
}

/// How far a task may go beyond its `memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryMax {
    Mb(u32),
    Unlimited,
}

impl MemoryMax {
    /// As a job file has it.
    pub fn number(self) -> i64 {
        match self {
            Self::Mb(mb) => mb.into(),
            Self::Unlimited => -1,
        }
    }
}

impl Resources {
    /// Beyond this the task is killed.
    pub fn hard_memory_mb(&self) -> Option<u32> {
        match self.memory_max {
            None => Some(self.memory_mb),
            Some(MemoryMax::Mb(mb)) => Some(mb),
            Some(MemoryMax::Unlimited) => None,
        }
    }

    /// Beyond this the task's memory is the first to be reclaimed.
    pub fn soft_memory_mb(&self) -> Option<u32> {
        self.memory_max.map(|_| self.memory_mb)
    }
}

/// What an allocation takes over from the one that it replaces. `migrate` implies `sticky`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskHandover {
    pub sticky: bool,
    pub migrate: bool,
}

impl DiskHandover {
    pub fn keeps_files(self) -> bool {
        self.sticky || self.migrate
    }
}
