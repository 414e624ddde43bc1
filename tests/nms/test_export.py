import inspect
import io

import pytest
import torch
from torch.testing import assert_close

from stable_nms_plugin import multi_nms
from stable_nms_plugin.nms.tensor_path import scriptable_multi_nms
from tests.support import clustered

pytestmark = pytest.mark.filterwarnings("ignore")
averaging = pytest.mark.parametrize("method", ["average", "average_iou", "stable"])
HAS_DYNAMO_EXPORTER = "dynamo" in inspect.signature(torch.onnx.export).parameters
EXPORTERS = [{"dynamo": False}, {"dynamo": True}] if HAS_DYNAMO_EXPORTER else [{}]


class Head(torch.nn.Module):
    def __init__(self, method, overlap="iou"):
        super().__init__()
        self.method, self.overlap = method, overlap

    def forward(self, boxes, scores, labels):
        kept = multi_nms(
            boxes, scores, labels, self.method, 0.6, overlap=self.overlap, max_output=300
        )
        return kept.indices, kept.boxes, kept.scores


def inputs(count):
    return tuple(map(torch.from_numpy, clustered(count, seed=count)))


def assert_same_for_any_count(exported, method, counts=(0, 1, 37, 900)):
    for count in counts:
        assert_close(
            tuple(exported(*inputs(count))), Head(method)(*inputs(count)), atol=1e-3, rtol=0
        )


def to_onnx(model, path, dynamo=False, **options):
    names = ["boxes", "scores", "labels"]
    if dynamo:
        options = {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC}] * 3, "opset_version": 18}
    else:
        options = {"dynamic_axes": {name: {0: "n"} for name in names}, "opset_version": 17}
    options |= {"dynamo": dynamo} if HAS_DYNAMO_EXPORTER else {}
    torch.onnx.export(model.eval(), inputs(60), str(path), input_names=names, **options)


@averaging
@pytest.mark.parametrize("exporter", EXPORTERS, ids=str)
def test_onnx(method, exporter, tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    to_onnx(Head(method), tmp_path / "nms.onnx", **exporter)
    assert {node.domain for node in onnx.load(tmp_path / "nms.onnx").graph.node} == {""}
    session = runtime.InferenceSession(tmp_path / "nms.onnx")

    def run(*tensors):
        feed = {given.name: t.numpy() for given, t in zip(session.get_inputs(), tensors)}
        return map(torch.from_numpy, session.run(None, feed))

    assert_same_for_any_count(run, method, (0, 1, 37, 900, 10_000))


@averaging
@pytest.mark.parametrize("how", ["script", "trace"])
def test_torchscript(method, how):
    model = (
        torch.jit.script(Head(method))
        if how == "script"
        else torch.jit.trace(Head(method), inputs(60))
    )
    file = io.BytesIO()
    torch.jit.save(model, file)
    assert_same_for_any_count(torch.jit.load(io.BytesIO(file.getvalue())), method)


def test_the_scripted_twin_takes_the_same_arguments():
    def defaults(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert defaults(scriptable_multi_nms) == defaults(multi_nms)


@pytest.mark.parametrize("method", ["average", "stable", "soft"])
def test_compile(method):
    torch._dynamo.reset()
    assert_same_for_any_count(torch.compile(Head(method), backend="aot_eager"), method, (37, 0, 90))


@pytest.mark.parametrize("head", [Head("soft"), Head("average", "min")])
@pytest.mark.parametrize("exporter", EXPORTERS, ids=str)
def test_what_cannot_be_exported_is_refused(head, exporter, tmp_path):
    with pytest.raises(Exception, match="can't be exported"):
        to_onnx(head, tmp_path / "nms.onnx", **exporter)
