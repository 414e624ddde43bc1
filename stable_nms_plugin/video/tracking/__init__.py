"""Following each object from frame to frame: its identity, its motion and whether it is still."""
