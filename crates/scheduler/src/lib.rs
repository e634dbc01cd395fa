//! Decides what runs where. Internal to Bowline.
