//! Nomad's JSON, and its conversion to and from the model. Internal to Bowline.

pub mod convert;
pub mod job;
pub mod view;
