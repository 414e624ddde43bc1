"""Settings, and the one route from a detector's candidates to its final detections."""
