//! Supervises one task process. Internal to Bowline.
