"""facenet-pytorch's MTCNN."""

from importlib.metadata import version

from ...core.errors import require
from ..versions import check_host

require("facenet_pytorch", "MTCNN", "run `pip install facenet-pytorch==2.5.3 torch torchvision`")
check_host("facenet-pytorch", version("facenet-pytorch"))

from .model import StableMTCNN  # noqa: E402

__all__ = ["StableMTCNN"]
