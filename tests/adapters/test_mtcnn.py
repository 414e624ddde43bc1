import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image

facenet = pytest.importorskip("facenet_pytorch")

from stable_nms_plugin import compare
from stable_nms_plugin.adapters.mtcnn import StableMTCNN
from stable_nms_plugin.adapters.mtcnn.detector import MTCNNDetector
from stable_nms_plugin.adapters.mtcnn.resampling import exact_crops, summed_area
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.images import read_image
from stable_nms_plugin.pipeline.settings import grid, parse_settings
from tests.support import results_of


def assert_same_faces(ours, stock):
    for mine, theirs in zip(ours, stock):
        assert_allclose(mine, np.array(theirs, float), atol=2e-3)


def test_greedy_gives_stocks_result(data):
    ours, stock = StableMTCNN(nms="greedy"), facenet.MTCNN()
    for clip in read_dataset(data / "widerface").clips[::12]:
        image = read_image(clip.files[0])
        assert_same_faces(ours.detect(image, landmarks=True), stock.detect(image, landmarks=True))


@pytest.mark.parametrize(
    "kind", [Image.fromarray, torch.from_numpy, lambda a: [Image.fromarray(a)] * 2]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"keep_all": True, "margin": 20, "image_size": 96},
        {
            "min_face_size": 40,
            "factor": 0.8,
            "thresholds": [0.5, 0.6, 0.8],
            "selection_method": "probability",
        },
    ],
)
def test_the_same_arguments_and_inputs_give_stocks_crops(photo, kind, options):
    two = np.hstack([photo, np.pad(photo[::2, ::2], [(0, 150), (0, 0), (0, 0)])])
    ours, stock = (
        model(kind(two), return_prob=True)
        for model in (StableMTCNN(nms="greedy", **options), facenet.MTCNN(**options))
    )
    torch.testing.assert_close(ours[0], stock[0])
    assert_allclose(np.array(ours[1], float), np.array(stock[1], float), atol=1e-5)


@pytest.mark.parametrize(
    "nms",
    [
        "average/greedy/greedy",
        "greedy/average/greedy",
        "average",
        "average_iou",
        "stable",
        "stable+views",
    ],
)
def test_each_stage_moves_the_box_and_its_landmarks_a_little(photo, nms):
    batch = [np.roll(photo, shift, 1) for shift in (0, 3, 7)]
    ours, stock = (StableMTCNN(nms=name).detect(batch, True) for name in (nms, "greedy"))
    for field in (0, 2):
        assert 0.01 < max(np.abs(a[0] - b[0]).max() for a, b in zip(ours[field], stock[field])) < 15


def test_ordinary_oddities(photo, tmp_path):
    model, image = StableMTCNN(selection_method="center_weighted_size"), Image.fromarray(photo)
    box = model.detect(photo)[0][0]
    grey = image.convert("L")
    for given in (
        image.convert("RGBA"),
        np.array(image.convert("RGBA")),
        grey,
        np.array(grey),
        torch.tensor(photo).float(),
    ):
        assert_allclose(model.detect(given)[0][0], box, atol=6)
        assert model(given).shape == (3, 160, 160)
    for empty in (np.zeros((90, 90, 3), np.uint8), photo[:8, :8], image.crop((0, 0, 1, 1))):
        boxes, probabilities, points = model.detect(empty, landmarks=True)
        assert (boxes, list(probabilities), points, model(empty)) == (None, [None], None, None)
    faces = model(
        np.stack([photo, 0 * photo]), save_path=[str(tmp_path / f"{n}.png") for n in "ab"]
    )
    assert (faces[0].shape, faces[1], [p.name for p in tmp_path.iterdir()]) == (
        (3, 160, 160),
        None,
        ["a.png"],
    )


def test_floats_from_0_to_1_give_the_same_faces(photo):
    mtcnn = StableMTCNN()
    assert_allclose(mtcnn.detect(photo / 255)[0], mtcnn.detect(photo)[0], atol=0.01)
    with pytest.raises(InputError, match="from 0 to 255"):
        mtcnn.detect(photo / 127.5 - 1)


def test_bad_input(photo):
    for nms in ("average/average", "stable+video"):
        with pytest.raises(InputError, match=r"3: pnet|VideoStabilizer"):
            StableMTCNN(nms=nms)
    with pytest.raises(InputError, match="channels"):
        StableMTCNN().detect(photo.transpose(2, 0, 1))


def test_exact_crops_read_a_ramp_at_its_true_positions():
    ramp = np.broadcast_to(
        np.arange(100, dtype=np.float32)[None, :, None] + 0.5, (100, 100, 3)
    ).copy()
    for left, right in [(10.3, 22.3), (5.25, 53.25)]:  # enlarged, and reduced
        (crop,) = exact_crops(summed_area(ramp), np.array([[left, -5, right, 30]]), 24)
        assert_allclose(crop[0, :, 1] * 128 + 127.5, np.linspace(left, right, 49)[1::2], atol=1e-3)


def test_a_grid_shares_its_work_and_gives_the_same_results(photo):
    detector, calls = MTCNNDetector(StableMTCNN()), []
    settings = grid(detector.stages) + parse_settings("stable,greedy/greedy/stable")
    alone = [detector.detect(photo, [setting])[0] for setting in settings[::5]]
    detector.model.onet.register_forward_hook(lambda *_: calls.append(1))
    for shared, single in zip(detector.detect(photo, settings)[::5], alone):
        assert_allclose(shared.boxes, single.boxes)
    assert len(calls) == 16 + 2 * 2


@pytest.mark.slow
def test_on_real_faces(data, tmp_path):
    settings = "greedy,average,stable,soft/soft/soft"
    arguments = ["--detector", "mtcnn", "--data", data / "widerface", "--images", "1::4"]
    runs = results_of("compare", *arguments, "--nms", settings, out=tmp_path)["runs"]
    stock, average, stable, soft = (run["stability"] | run["accuracy"] for run in runs)
    assert average["CPE"] < stock["CPE"] and average["SRE"] < stock["SRE"]
    assert stable["SE"] < 0.55 * stock["SE"]
    assert stable["CPE"] < 0.45 * stock["CPE"] and stable["landmarks"] < 0.45 * stock["landmarks"]
    assert stable["AP"] >= stock["AP"] and stable["recall"] >= stock["recall"]
    assert soft["AP"] > stock["AP"] - 0.02
    assert (
        runs[0]["unlabelled"]["jitter"]
        > runs[1]["unlabelled"]["jitter"]
        > runs[2]["unlabelled"]["jitter"]
    )


@pytest.mark.parametrize("setting", ["greedy", "stable+views"])
def test_the_deployed_model_gives_what_compare_measured(photo, setting):
    measured = compare("mtcnn", [[photo]], nms=setting).frames(setting)[0].detections
    deployed = StableMTCNN(nms=setting, select_largest=False).detect(photo, landmarks=True)
    assert len(measured) and (measured.scores >= 0.7).all()
    for ours, theirs in zip((measured.boxes, measured.scores, measured.landmarks), deployed):
        np.testing.assert_array_equal(ours, theirs)
