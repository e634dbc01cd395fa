//! Reads job files. Internal to Bowline.
