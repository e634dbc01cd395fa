//! Domain types and their rules. Internal to Bowline.
