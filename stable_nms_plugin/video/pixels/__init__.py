"""What the pixels tell: the camera's motion, cuts, optical flow and unchanged patches."""
