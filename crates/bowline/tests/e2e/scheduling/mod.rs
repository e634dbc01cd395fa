//! Placing, blocking, editing and rescheduling.

mod edits;
mod placement;
