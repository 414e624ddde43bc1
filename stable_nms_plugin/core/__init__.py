"""What every layer shares: detections, labels and frames, overlap, errors, and compiled kernels."""
