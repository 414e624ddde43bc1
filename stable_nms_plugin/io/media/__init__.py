"""Pixels: images, video files and streams, and the rule for what is a video."""
