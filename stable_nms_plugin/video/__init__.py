"""Averaging over more than one look at a scene: earlier frames, or pooled views of one frame."""
