//! Restarts, crashes, reboots, upgrades and damage harm no workload.

mod chaos;
#[cfg(debug_assertions)]
mod crashes;
mod damage;
pub(crate) mod formats;
pub(crate) mod machine;
mod name_files;
mod orphans;
mod plugins;
mod reboot;
mod reload;
mod restart;
