//! Placing, blocking, editing and rescheduling.

mod edits;
mod moves;
mod placement;
mod plan;
mod resources;
