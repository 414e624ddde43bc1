"""How steady and how accurate detections are. See docs/measures.md."""

from ..core.detections import Detections
from ..core.frames import Frame, Role, Truth
from .accuracy import accuracy
from .curves import f_score, inlier_frequency, precision_recall, roc, roc_from_histograms
from .regions import epipolar_errors, overlap_errors, repeatability
from .stability import stability, stability_area

__all__ = [
    "Detections",
    "Frame",
    "Role",
    "Truth",
    "accuracy",
    "epipolar_errors",
    "f_score",
    "inlier_frequency",
    "overlap_errors",
    "precision_recall",
    "repeatability",
    "roc",
    "roc_from_histograms",
    "stability",
    "stability_area",
]
