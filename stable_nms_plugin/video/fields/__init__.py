"""The masks, keypoints and other fields of the boxes that are shown."""
