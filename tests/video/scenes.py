"""Small scenes with pixels, and a detector's noisy view of them."""

from itertools import pairwise

import numpy as np
import pytest

from stable_nms_plugin import Detections, VideoStabilizer

cv2 = pytest.importorskip("cv2")

SIZE = WIDTH, HEIGHT = 320, 200


def texture(seed, width, height, colour=(1, 1, 1)):
    coarse = np.random.default_rng(seed).integers(40, 220, (height // 8 + 2, width // 8 + 2, 1))
    return cv2.resize(np.float32(coarse * colour), (width, height), interpolation=cv2.INTER_CUBIC)


GROUND, THING = texture(0, *SIZE), texture(1, 60, 50, (1, 0.8, 0.4))


def picture(*placed, ground=GROUND):
    """Each is a sprite with its left and top, which need not be whole pixels."""
    image = ground
    for sprite, left, top in placed:
        opaque = np.dstack([sprite, np.ones(sprite.shape[:2], np.float32)])
        layer = cv2.warpAffine(opaque, np.array([[1.0, 0, left], [0, 1, top]]), SIZE)
        image = image * (1 - layer[..., 3:]) + layer[..., :3]
    return image


def box_of(sprite, left, top):
    return np.array([left, top, left + sprite.shape[1], top + sprite.shape[0]], float)


def filmed(image, rng):
    """With sensor noise and compression."""
    noisy = (image + 2 * rng.standard_normal(image.shape, np.float32)).clip(0, 255)
    _, data = cv2.imencode(".jpg", noisy.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 80])
    return cv2.imdecode(data, cv2.IMREAD_COLOR)


def detected(boxes, rng, noise=1.0, **fields):
    boxes = np.reshape(boxes, (-1, 4))
    scores = rng.uniform(0.5, 0.9, len(boxes))
    return Detections(boxes + rng.normal(0, noise, boxes.shape), scores, **fields)


def watch(frames, delay=0, noise=1.0):
    """What is shown of each frame, which is an image and its true boxes, or its `Detections`."""
    stabilizer, rng, results = VideoStabilizer(delay=delay), np.random.default_rng(0), []
    for image, found in frames:
        found = found if isinstance(found, Detections) else detected(found, rng, noise)
        results.append(stabilizer.update(found, size=SIZE, image=filmed(image, rng)))
    return [found.at_least(0.3) for found in results[delay:] + stabilizer.flush()]


def changes(values):
    """In how many frames a value differs from that of the frame before."""
    return sum(not np.array_equal(old, new) for old, new in pairwise(values))
