"""Marking detected objects in a picture, or hiding them."""
