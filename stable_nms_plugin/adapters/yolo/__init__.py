"""What the ONNX and Ultralytics adapters share: a YOLO network's input and output, in NumPy."""
