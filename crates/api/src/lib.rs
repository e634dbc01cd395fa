//! Nomad's JSON, and its conversion to and from the model. Internal to Bowline.

pub mod convert;
pub mod diff;
pub mod job;
pub mod view;
