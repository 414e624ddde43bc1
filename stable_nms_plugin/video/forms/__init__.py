"""The forms in which the stabiliser takes and returns a frame, with one module for each."""
