"""Ultralytics' models. The user installs Ultralytics, and this package only calls it."""

import ultralytics

from ..versions import check_host

check_host("ultralytics", ultralytics.__version__)

from .entry import stabilize  # noqa: E402

__all__ = ["stabilize"]
