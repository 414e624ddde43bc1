"""The versions of each host that the adapters were written against."""

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ..core.errors import require

_SUPPORTED = {
    "torch": ">=2.1",
    "mmdet": ">=3.0,<4",
    "detectron2": ">=0.6,<0.7",
    "torchvision": ">=0.16",
    "facenet-pytorch": ">=2.5,<3",
    "ultralytics": ">=8.4",
    "transformers": ">=4.46",
}


def check_host(name: str, version: str) -> None:
    """Checked here, and not pinned in our metadata, or pip would replace the user's own."""
    torch = require("torch", name, "run `pip install torch torchvision`")
    for package, installed in [(name, version), ("torch", torch.__version__)]:
        wanted = _SUPPORTED[package]
        if Version(installed).base_version not in SpecifierSet(wanted):
            raise ImportError(
                f"stable_nms_plugin supports {package}{wanted}, but {installed} is installed"
            )
