//! Runs the allocations assigned to one machine. Internal to Bowline.
