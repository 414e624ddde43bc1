"""The versions of each host that the adapters were written against."""

from packaging.specifiers import SpecifierSet
from packaging.version import Version

_SUPPORTED = {
    "mmdet": ">=3.0,<4",
    "detectron2": ">=0.6,<0.7",
    "torchvision": ">=0.16",
    "facenet-pytorch": ">=2.5,<3",
}


def check_host(name: str, version: str) -> None:
    if Version(version).base_version not in SpecifierSet(_SUPPORTED[name]):
        raise ImportError(
            f"stable_nms_plugin supports {name}{_SUPPORTED[name]}, but {version} is installed"
        )
