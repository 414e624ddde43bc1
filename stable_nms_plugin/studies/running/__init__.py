"""From a video and a detector to steady detections: the work behind `run` and `steady`."""
