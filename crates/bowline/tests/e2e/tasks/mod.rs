//! What a task is given, and how it lives and ends.

mod control;
mod environment;
mod exec;
mod groups;
mod lifecycle;
mod looking;
mod visits;
mod volumes;
