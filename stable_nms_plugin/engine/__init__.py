"""The stream that every command runs: a source, the detector, the stabiliser, and sinks."""
