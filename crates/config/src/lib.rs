//! Reads agent configuration. Internal to Bowline.
