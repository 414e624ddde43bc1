"""Running the detector on fewer frames, and filling in the others."""
