//! The commands, as a user or a script meets them.

mod alloc;
mod job;
mod offline;
