"""What the stabiliser does to masks, against the labels of DAVIS."""

import numpy as np
from footage import Footage, davis
from harness import print_table

from stable_nms_plugin.core.boxes import Array
from stable_nms_plugin.measures.shapes import mask_accuracy

THRESHOLD, MUCH = 0.3, 0.1
NAMES = "`greedy`", "No delay", "`delay=4`"


def ious(clip: Footage) -> Array:
    """For each of `NAMES`, the IoU in each frame."""
    ours = (clip.steadied(clip.detected(), delay) for delay in (0, 4))
    return np.array(
        [
            [mask_accuracy([one], THRESHOLD, any_class=True)["mask_iou"] for one in frames]
            for frames in map(clip.frames, (clip.detected("greedy"), *ours))
        ],
        float,
    )


if __name__ == "__main__":
    clips = {clip.name: ious(clip) for clip in davis("davis", "davis-hard")}
    means = np.array([np.nanmean(own, 1) for own in clips.values()]).T
    frames = np.hstack(list(clips.values()))
    print_table(
        ["Masks", "IoU", "Worst clip", f"Frames that gain {MUCH}", f"Frames that lose {MUCH}"],
        (
            [
                name,
                f"{own.mean():.3f}",
                f"{(own - means[0]).min():+.3f} ({list(clips)[(own - means[0]).argmin()]})",
                f"{(in_frames - frames[0] > MUCH).sum()} of {len(in_frames)}",
                f"{(in_frames - frames[0] < -MUCH).sum()}",
            ]
            for name, own, in_frames in zip(NAMES, means, frames)
        ),
    )
