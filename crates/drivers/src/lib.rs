//! The task drivers. Internal to Bowline.
