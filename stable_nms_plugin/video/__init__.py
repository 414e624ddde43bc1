"""The stabiliser, which steadies detections over the frames of a video."""
