"""The Python API: each function runs a study, and writes its report if it is asked to."""
