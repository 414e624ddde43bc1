"""Masks that cover the whole picture, as supervision and Ultralytics give them."""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array
from ...core.detections import Field, Kind
from ...core.masks import Patch


class Canvas(NamedTuple):
    """The pixels of such masks. The picture's point `p` is at `p * scale + offset` on them."""

    shape: tuple[int, ...]
    scale: tuple[float, float] = 1.0, 1.0
    offset: tuple[float, float] = 0.0, 0.0

    def crop(self, masks: Array) -> Field:
        """Only the part of each mask that is set, so that the waiting frames take little memory."""
        return Field(np.fromiter(map(self._crop, masks), object, len(masks)), Kind.LEADER)

    def paste(self, patches: Array | None, count: int) -> Array:
        """The opposite of `crop`, as booleans."""
        masks = np.zeros((count, *self.shape), bool)
        for mask, patch in zip(masks, () if patches is None else patches):
            if patch is not None:
                left, top = np.rint(patch.box[:2] * self.scale + self.offset).astype(int)
                inside = patch.values[max(-top, 0) :, max(-left, 0) :]
                window = mask[max(top, 0) :, max(left, 0) :][: len(inside), : inside.shape[1]]
                window[:] = inside[: len(window), : window.shape[1]]
        return masks

    def _crop(self, mask: Array) -> Patch | None:
        (rows,) = mask.any(1).nonzero()
        if not len(rows):
            return None
        band = mask[rows[0] : rows[-1] + 1]
        (columns,) = band.any(0).nonzero()
        corners = np.array([[columns[0], rows[0]], [columns[-1] + 1, rows[-1] + 1]])
        box = ((corners - self.offset) / self.scale).ravel()
        return Patch(band[:, columns[0] : columns[-1] + 1].astype(bool), box)
