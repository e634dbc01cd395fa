//! Nomad's JSON, and its conversion to and from the model. Internal to Bowline.

pub mod job;
pub mod view;
