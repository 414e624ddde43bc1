"""YOLOv5's and YOLOX's layouts, and graphs that are refused."""

import pytest

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

import json
from inspect import signature

import numpy as np
import torch
from PIL import Image

from stable_nms_plugin import run
from stable_nms_plugin.adapters.devices import choose_device
from stable_nms_plugin.adapters.gpus import count_gpus
from stable_nms_plugin.adapters.loading import GivenDetector, load_detector
from stable_nms_plugin.adapters.onnx import sessions
from stable_nms_plugin.adapters.onnx.detector import OnnxDetector
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.fingerprints import digest
from stable_nms_plugin.pipeline.settings import parse_settings

pytestmark = pytest.mark.filterwarnings("ignore")
HEIGHT, WIDTH = 64, 96
CELLS = 8 * 12 + 4 * 6 + 2 * 3
RED = [40, 20, 120, 60]


class RedFinder(torch.nn.Module):
    """Finds the red rectangle only if the input has the colour order and range that it expects."""

    def __init__(self, row_count, channel, white, raw=False):
        super().__init__()
        self.row_count, self.channel, self.white, self.raw = row_count, channel, white, raw

    def forward(self, images):
        red = ((images[0, self.channel].float() / self.white - 1).abs() < 0.01).float()
        spans = red.amax(0), red.amax(1)
        size = torch.stack([span.sum() for span in spans]).clamp(min=1)
        centre = torch.stack([(s * (torch.arange(len(s)) + 0.5)).sum() for s in spans]) / size
        rows = torch.zeros(self.row_count, 7)
        if self.raw:  # row 104 is the third cell in the second line of the level of stride 16
            centre, size = centre / 16 - torch.tensor([2, 1]), (size / 16).log()
        else:
            rows[:, :2] = HEIGHT
        rows[104] = torch.cat([centre, size, red.max()[None] * 0.8, torch.tensor([0.1, 0.5])])
        return rows[None]


class Constant(torch.nn.Module):
    def __init__(self, *shape, value=0.5):
        super().__init__()
        self.output = torch.full(shape, value)

    def forward(self, images):
        return self.output + 0 * images.mean()


def save(module, path, shape=(1, 3, HEIGHT, WIDTH), dtype=torch.float32, **metadata):
    example = torch.zeros(shape, dtype=dtype)
    # Old versions of torch have only the TorchScript exporter, and no option that asks for it.
    exporter = {"dynamo": False} if "dynamo" in signature(torch.onnx.export).parameters else {}
    torch.onnx.export(module, example, path, input_names=["images"], **exporter)
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path


@pytest.fixture
def image():
    pixels = np.zeros((80, 192, 3), np.uint8)
    pixels[RED[1] : RED[3], RED[0] : RED[2], 0] = 255
    return pixels


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (RedFinder(3 * CELLS, 0, 1), {"stride": 32, "names": {0: "cat", 1: "dog"}}),
        (RedFinder(3 * CELLS, 0, 1), {"stride": 32, "names": {1: "dog", 0: "cat"}}),
        (RedFinder(3 * CELLS, 0, 1), {"stride": 32, "names": ["cat", "dog"]}),
        (RedFinder(3 * CELLS, 0, 1), {"dtype": torch.float16}),
    ],
    ids=["YOLOv5", "names out of order", "older YOLOv5", "half YOLOv5"],
)
def test_each_layout_gets_its_own_input_and_decoding(network, options, image, tmp_path):
    detector = load_detector(save(network, tmp_path / "model.onnx", **options))
    (found,) = detector.detect(image, settings := parse_settings("stable"))
    np.testing.assert_allclose(found.boxes, [RED], atol=0.01)
    np.testing.assert_allclose([found.scores, found.labels], [[0.8 * 0.5], [1]])
    assert detector.classes == (["cat", "dog"] if "names" in options else None)
    (candidates,) = detector.candidates(image, [settings[0].plan(detector.stages)])
    np.testing.assert_allclose(candidates.boxes, [RED], atol=0.01)


@pytest.mark.parametrize(
    ("network", "normalize"),
    [
        (RedFinder(CELLS, 2, 255, raw=True), False),
        (RedFinder(CELLS, 2, 255), False),
        (RedFinder(CELLS, 0, (1 - 0.485) / 0.229, raw=True), True),
    ],
    ids=["YOLOX", "decoded YOLOX", "old YOLOX"],
)
def test_a_yolox_runs_only_when_the_user_names_its_input(network, normalize, image, tmp_path):
    path, settings = save(network, tmp_path / "model.onnx"), parse_settings("stable")
    with pytest.raises(InputError, match=":normalize=false"):
        load_detector(path)
    right, wrong = (load_detector(f"{path}:normalize={n}") for n in (normalize, not normalize))
    for detector in right, OnnxDetector(onnxruntime.InferenceSession(path), normalize=normalize):
        (found,) = load_detector(detector).detect(image, settings)
        np.testing.assert_allclose(found.boxes, [RED], atol=0.01)
    assert len(wrong.detect(image, settings)[0]) == 0
    assert right.fingerprint() != wrong.fingerprint()


def test_a_session_takes_a_batch_of_different_sizes(image, tmp_path):
    path = save(RedFinder(3 * CELLS, 0, 1), tmp_path / "model.onnx")
    detector = load_detector(onnxruntime.InferenceSession(path))
    batch = detector.detect_batch([image, image[10:], 0 * image], parse_settings("greedy"))
    assert [found.boxes[:, 1].round().tolist() for (found,) in batch] == [[20], [10], []]
    assert detector.fingerprint() is None and load_detector(path).fingerprint()


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (Constant(1, 1000), {}),
        (Constant(1, 84, CELLS), {}),  # without metadata, these may be classes or keypoints
        (Constant(1, 300, 6), {}),
        (Constant(1, CELLS, 85, value=1.0), {}),  # YOLOv6
        (Constant(1, CELLS, 85, value=-3.0), {}),  # logits
        (Constant(1, 3 * CELLS, 85), {"names": ["cat", "dog"]}),
        (Constant(1, 84, CELLS), {"task": "detect", "names": ["cat"]}),
        (Constant(1, 300, 6), {"task": "detect", "names": ["cat"], "head": "RTDETRDecoder"}),
        (Constant(1, 3 * CELLS, 85), {"shape": (1, HEIGHT, WIDTH, 3)}),
    ],
)
def test_an_unknown_graph_is_refused_with_its_shapes(network, options, tmp_path):
    with pytest.raises(InputError, match=r"model\.onnx: .*file\.py:function") as refusal:
        load_detector(save(network, tmp_path / "model.onnx", **options))
    assert str(list(network.output.shape)) in str(refusal.value)


def test_bad_files_and_options_are_named(tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(InputError, match="no such file"):
        load_detector(path)
    path.write_text("not a graph")
    with pytest.raises(InputError, match=r"model\.onnx: onnxruntime can't load"):
        load_detector(path)
    with pytest.raises(InputError, match="--weights can't take effect"):
        load_detector(path, weights=path)
    with pytest.raises(InputError, match="--device must be"):
        load_detector(path, device="mps")
    with pytest.raises(InputError, match="normalize must be one of"):
        load_detector(f"{path}:normalize=old")
    with pytest.raises(InputError, match="not a YOLOX"):
        load_detector(f"{save(RedFinder(3 * CELLS, 0, 1), path)}:normalize=true")


def test_layouts_that_would_be_misread_are_refused(tmp_path):
    rotated = save(Constant(1, 3 * CELLS, 5 + 16 + 180), tmp_path / "obb.onnx")
    with pytest.raises(InputError, match="16 classes and the angles of rotated boxes"):
        load_detector(rotated)
    fractions = save(Constant(1, 300, 6), tmp_path / "a.onnx", task="detect", names=["a", "b"])
    with pytest.raises(InputError, match="not recognised"):
        load_detector(fractions)


def test_a_model_is_known_by_its_files(tmp_path, monkeypatch):
    path = save(RedFinder(3 * CELLS, 0, 1), tmp_path / "a.onnx")
    model = onnx.load(path)
    unused = onnx.numpy_helper.from_array(np.zeros(999, np.float32), "unused")
    model.graph.initializer.append(unused)
    onnx.save(model, path, save_as_external_data=True, location="w" * 130, size_threshold=3900)
    first = load_detector(path).fingerprint()
    exact = OnnxDetector._run
    monkeypatch.setattr(OnnxDetector, "_run", lambda *given: [exact(*given)[0] + 1e-6])
    assert load_detector(path).fingerprint() == first
    (tmp_path / ("w" * 130)).write_bytes(np.ones(999, np.float32).tobytes())
    assert load_detector(path).fingerprint() != first


def test_a_run_that_format_3_stored_under_the_model_s_output_is_kept(tmp_path, image):
    path, out = save(RedFinder(3 * CELLS, 0, 1), tmp_path / "a.onnx"), tmp_path / "out"
    Image.fromarray(image).save(tmp_path / "1.png")
    assert run(path, tmp_path / "1.png", out, video=False).device == "cpu"
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    blank = session.run(None, {"images": np.zeros((1, 3, HEIGHT, WIDTH), np.float32)})
    record = json.loads((out / "run.json").read_text())
    identity = record["commands"]["run"]["identity"]
    identity["detector"] = digest(path, (onnxruntime.__version__, session.get_providers()), *blank)
    del identity["--classes"]
    (out / "run.json").write_text(json.dumps(record | {"format": 3}))
    assert not run(path, tmp_path / "1.png", out, video=False).by_video[0].is_new


def test_a_failure_to_run_keeps_its_cause(tmp_path):
    class Fixed(Constant):
        def forward(self, images):
            return images.reshape(1, 3, HEIGHT * WIDTH)

    model = onnx.load(path := save(Fixed(1), tmp_path / "a.onnx"))
    model.graph.input[0].type.tensor_type.shape.dim[3].dim_param = "width"
    onnx.save(model, path)
    with pytest.raises(InputError, match=r"can't run it on a blank image: .*Reshape"):
        load_detector(path)


def test_workers_take_the_gpus_in_turn(monkeypatch):
    """This needs no GPU, so it shows only what is asked of the hosts."""
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(sessions, "count_gpus", lambda: 2)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    for wanted in None, "cuda":
        assert choose_device(wanted) == "cuda:1"
        assert sessions._providers(wanted)[0][1] == {"device_id": 1}
    assert GivenDetector.of("a.onnx", None, "0", None).device == "cuda:0"


@pytest.mark.gpu
def test_a_model_runs_on_the_gpu(tmp_path):
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    assert count_gpus() == torch.cuda.device_count()
    assert load_detector(save(RedFinder(3 * CELLS, 0, 1), tmp_path / "a.onnx")).device == "cuda:0"
