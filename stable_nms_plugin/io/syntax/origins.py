"""The number that each format gives to a video's first frame and to a picture's first pixel.

Inside this package, both count from 0. `docs/files.md` has the same table.
"""

from typing import NamedTuple


class Origin(NamedTuple):
    frame: int
    pixel: int


#: MOTChallenge's and VisDrone's labels and results, and tables that are not of a kind below.
MOT = Origin(frame=1, pixel=1)
#: What CVAT exports as MOT 1.1.
CVAT_MOT = Origin(frame=1, pixel=0)
CVAT_XML = Origin(frame=0, pixel=0)
COCO = Origin(frame=1, pixel=0)
#: Tables with the columns `x_min, y_min, x_max, y_max`: ours, and those of supervision's sinks.
CSV = Origin(frame=1, pixel=0)
JSONL = Origin(frame=1, pixel=0)
#: The files of Ultralytics' `save_txt`, whose boxes are fractions of the picture's size.
YOLO = Origin(frame=1, pixel=0)
#: PASCAL VOC labels only stills.
VOC = Origin(frame=0, pixel=1)
