"""Readers and writers of detections, with one module for each format."""
