//! An allocation's network sandbox. Internal to Bowline.
