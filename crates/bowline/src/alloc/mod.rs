//! `bowline alloc`.

mod choose;
pub(crate) mod control;
mod listeners;
pub(crate) mod logs;
pub(crate) mod status;
