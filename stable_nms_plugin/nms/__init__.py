"""The operator: `operator.multi_nms`, its CPU kernels and its tensor path."""
