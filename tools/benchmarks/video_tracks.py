"""How well a tracker follows the objects when it is given a video's detections."""

import numpy as np
import supervision as sv
from trackeval.metrics import CLEAR, HOTA
from video_peers import track
from video_sets import Video

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.overlap import overlaps
from stable_nms_plugin.measures.matching import contenders


def score_tracks(videos: list[Video]) -> dict[str, float]:
    """TrackEval's HOTA and identity switches, after supervision's ByteTrack with its defaults."""
    sequences = dict(enumerate(map(tracked, videos)))
    hota, clear = (
        metric.combine_sequences({n: metric.eval_sequence(s) for n, s in sequences.items()})
        for metric in (HOTA(), CLEAR({"PRINT_CONFIG": False}))
    )
    return {"HOTA": 100 * hota["HOTA"].mean(), "switches": int(clear["IDSW"])}


def tracked(video: Video) -> dict[str, object]:
    """A video's tracks and labels, in the form that TrackEval's metrics take."""
    tracker, ids, similarities = sv.ByteTrack(), {"gt": [], "tracker": []}, []
    for frame in video:
        tracks = track(tracker, frame.detections)
        found = Detections(tracks.xyxy, np.ones(len(tracks)), ids=tracks.tracker_id)
        found, objects = contenders(frame.with_detections(found), None), frame.labelled.objects
        ids["gt"].append(objects.ids)
        ids["tracker"].append(found.ids)
        similarities.append(overlaps(objects, found))
    sequence = {"num_timesteps": len(video), "similarity_scores": similarities}
    for side, frames in ids.items():
        distinct = np.unique(np.concatenate(frames))
        sequence[f"{side}_ids"] = [np.searchsorted(distinct, frame) for frame in frames]
        sequence[f"num_{side}_ids"] = len(distinct)
        sequence[f"num_{side}_dets"] = sum(map(len, frames))
    return sequence
