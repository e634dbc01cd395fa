//! What a task is given, and how it lives and ends.

mod control;
mod environment;
mod exec;
mod groups;
mod lifecycle;
mod looking;
pub(crate) mod visits;
mod volumes;
