//! The commands, as a user or a script meets them.

mod alloc;
mod doctor;
mod ended;
mod job;
mod lacking;
mod offline;
mod slips;
