//! Namespaces, mounts, cgroups and processes. Internal to Bowline.

#![allow(unsafe_code)]

pub mod cgroup;
pub mod crowded;
pub mod etc;
pub mod fs;
pub mod isolation;
pub mod linger;
pub mod mount;
pub mod netns;
#[cfg(target_env = "gnu")]
pub mod nss;
pub mod process;
pub mod signal;
pub mod socket;
pub mod tree;
pub mod xtables;
