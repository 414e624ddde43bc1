"""Make docs/before_after.webp: two public-domain portraits on a wall, and a bar that passes them.

The scene is filmed with sensor noise and compression, and MTCNN looks for the faces.
"""

from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image
from skimage.data import astronaut

from stable_nms_plugin import steady
from stable_nms_plugin.drawing.marks import draw, draw_title
from stable_nms_plugin.report.colours import AFTER, BEFORE
from stable_nms_plugin.sequences import Warp
from stable_nms_plugin.sequences.camera import Exposure

FRAMES, RATE = 60, 15  # in one loop, and in a second
SIDES = {"Before": ("greedy", BEFORE), "After": ("stable+video:delay=4", AFTER)}

wall = Image.new("RGB", (400, 240), (200, 196, 188))
hopper = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).crop((66, 20, 466, 500))
wall.paste(hopper.resize((160, 192), Image.Resampling.LANCZOS), (25, 32))
collins = Image.fromarray(astronaut()).crop((105, 10, 345, 298))
wall.paste(collins.resize((160, 192), Image.Resampling.LANCZOS), (215, 32))


def filmed(index: int) -> np.ndarray:
    scene, left = wall.copy(), 16 * (index - FRAMES // 2) - 50
    scene.paste((70, 90, 80), (left, 0, left + 50, wall.height))
    return Exposure(Warp()).record(np.array(scene), index)


frames, panels = [filmed(index) for index in range(FRAMES)] * 3, []
for title, (setting, colour) in SIDES.items():
    found = steady("mtcnn", frames, nms=setting, confidence=0.8, fps=RATE)
    panels.append(
        [draw(f, d.with_values(ids=None), ["face"], colour) for f, d in zip(frames, found)]
    )
    for panel in panels[-1]:
        draw_title(panel, title, colour)

# Of three loops, the middle one is kept, so that its end joins its start.
first, *rest = [Image.fromarray(np.hstack(pair)) for pair in zip(*panels)][FRAMES : 2 * FRAMES]
target = Path(__file__).parents[1] / "docs/before_after.webp"
options = {"duration": 1000 // RATE, "loop": 0, "quality": 20, "method": 6, "minimize_size": True}
first.save(target, save_all=True, append_images=rest, **options)
