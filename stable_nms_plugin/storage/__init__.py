"""What we keep on disk: the output folder, the cache of detections, and their formats."""
