"""The first `run` after installing, which compiles the kernels, beside the second."""

import os
import tempfile
from pathlib import Path

from commands import DATA
from processes import cost

WORDS = "--detector", DATA / "weights/yolov8n-seg.onnx", "--data", DATA / "video/TUD-Campus.mp4"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        first, second = (cost("run", *WORDS, "--out", Path(folder, out)).seconds for out in "ab")
    print(f"The first run takes {first:.1f} s, and the second {second:.1f} s.")
