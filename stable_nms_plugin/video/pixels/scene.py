"""The one look at each frame, which finds cuts and the camera's motion."""

from .camera import CameraTracker
from .cuts import CutFinder
from .image import FrameImage
from .opencv import has_opencv


class Scene:
    """Is shown the frames of one video, in order."""

    def __init__(self) -> None:
        self._can_see, self._cuts, self._camera = has_opencv(), CutFinder(), CameraTracker()

    def look(self, image: FrameImage | None) -> bool:
        """Set the image's `cut` and `camera`, unless that has been done, and return `cut`."""
        if image is None:
            return False
        is_new = image.cut is None
        if cut := self._cuts.is_cut(image):
            self._camera = CameraTracker()
        if is_new and self._can_see:
            image.camera = self._camera.pose_in(image)
        return cut
