"""torchvision's detection models."""

import torchvision

from ..versions import check_host

check_host("torchvision", torchvision.__version__)

from .deployment import stabilize  # noqa: E402

__all__ = ["stabilize"]
