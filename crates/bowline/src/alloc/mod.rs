//! `bowline alloc`.

mod listeners;
pub(crate) mod logs;
pub(crate) mod status;
