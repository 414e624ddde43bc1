"""Which parts of each frame `--blur` hides."""
