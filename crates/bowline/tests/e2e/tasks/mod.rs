//! What a task is given, and how it lives and ends.

mod environment;
mod exec;
mod lifecycle;
