//! Placing, blocking, editing and rescheduling.

mod beside_nomad;
mod edits;
mod fields;
mod in_place;
mod moves;
mod placement;
mod plan;
mod resources;
