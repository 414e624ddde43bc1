"""What the stabiliser shows of the objects that it tracks: which ones, where, and how surely."""
