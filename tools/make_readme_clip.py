"""Make docs/before_after.webp: MTCNN on a public-domain portrait under a slowly moving camera."""

from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image

from stable_nms_plugin import steady
from stable_nms_plugin.drawing.marks import draw, draw_title
from stable_nms_plugin.report.colours import AFTER, BEFORE
from stable_nms_plugin.sequences import Warp
from stable_nms_plugin.sequences.camera import Exposure

FRAMES = 40  # in one loop
SIDES = {"greedy": BEFORE, "stable+video:delay=5": AFTER}

photo = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
photo = np.array(photo.crop((66, 20, 466, 420)).resize((300, 300), Image.Resampling.LANCZOS))
angles = 2 * np.pi * np.arange(3 * FRAMES) / FRAMES
frames = [
    Exposure(Warp(8 * np.sin(angle), 3 * np.cos(angle))).record(photo, seed % FRAMES)
    for seed, angle in enumerate(angles)
]
panels = []
for setting, colour in SIDES.items():
    found = steady("mtcnn", frames, nms=setting, confidence=0.9)
    panels.append(
        [draw(f, d.with_values(ids=None), ["face"], colour) for f, d in zip(frames, found)]
    )
    for panel in panels[-1]:
        draw_title(panel, setting, colour)

# Of three loops, the middle one is kept, so that its end joins its start.
first, *rest = [Image.fromarray(np.hstack(pair)) for pair in zip(*panels)][FRAMES : 2 * FRAMES]
target = Path(__file__).parents[1] / "docs/before_after.webp"
first.save(target, save_all=True, append_images=rest, duration=66, loop=0, quality=25, method=6)
