"""No image's result may depend on the batch that it is in."""

import numpy as np

from stable_nms_plugin.pipeline.settings import parse_settings


def assert_a_batch_changes_nothing(detector, image, nms):
    settings, detector.batch_size = parse_settings(nms), 4
    images = [image, image[:, ::-1].copy(), image[20:].copy()]
    for one, together in zip(images, detector.detect_batch(images, settings), strict=True):
        for alone, found in zip(detector.detect(one, settings), together, strict=True):
            assert len(alone) > 0
            np.testing.assert_allclose(found.boxes[:5], alone.boxes[:5], atol=0.05)
            np.testing.assert_allclose(found.scores[:5], alone.scores[:5], atol=1e-4)
