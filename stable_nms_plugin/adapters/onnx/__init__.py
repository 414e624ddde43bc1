"""Detectors in ONNX files. They run in onnxruntime, and need neither torch nor OpenCV."""
