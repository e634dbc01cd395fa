//! `bowline alloc`.

pub(crate) mod checks;
mod choose;
mod console;
pub(crate) mod control;
pub(crate) mod exec;
pub(crate) mod fs;
mod listeners;
pub(crate) mod logs;
pub(crate) mod status;
mod usage;
