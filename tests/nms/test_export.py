import inspect
import io

import pytest
import torch
from torch.testing import assert_close

from stable_nms_plugin import multi_nms
from tests.support import clustered

pytestmark = pytest.mark.filterwarnings("ignore")
averaging = pytest.mark.parametrize("method", ["average", "average_iou", "stable"])
HAS_DYNAMO_EXPORTER = "dynamo" in inspect.signature(torch.onnx.export).parameters
EXPORTERS = [{"dynamo": False}, {"dynamo": True}] if HAS_DYNAMO_EXPORTER else [{}]


class Head(torch.nn.Module):
    def __init__(self, method, overlap="iou", limit=300):
        super().__init__()
        self.method, self.overlap, self.limit = method, overlap, limit

    def forward(self, boxes, scores, labels):
        kept = multi_nms(
            boxes, scores, labels, self.method, 0.6, overlap=self.overlap, max_output=self.limit
        )
        return kept.indices, kept.boxes, kept.scores


def inputs(count):
    return tuple(map(torch.from_numpy, clustered(count, seed=count)))


def assert_same_for_any_count(exported, method, counts=(0, 1, 37, 900), limit=300):
    for count in counts:
        assert_close(
            tuple(exported(*inputs(count))),
            Head(method, limit=limit)(*inputs(count)),
            atol=1e-3,
            rtol=0,
        )


def to_onnx(model, path, dynamo=False, **options):
    names = ["boxes", "scores", "labels"]
    if dynamo:
        options = {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC}] * 3, "opset_version": 18}
    else:
        options = {"dynamic_axes": {name: {0: "n"} for name in names}, "opset_version": 17}
    options |= {"dynamo": dynamo} if HAS_DYNAMO_EXPORTER else {}
    torch.onnx.export(model.eval(), inputs(60), str(path), input_names=names, **options)


@pytest.mark.parametrize(
    ("method", "limit", "loops"),
    [("average_iou", 300, True), ("stable", 300, False), ("stable", None, True)],
)
@pytest.mark.parametrize("exporter", EXPORTERS, ids=str)
def test_onnx(method, limit, loops, exporter, tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    to_onnx(Head(method, limit=limit), tmp_path / "nms.onnx", **exporter)
    nodes = onnx.load(tmp_path / "nms.onnx").graph.node
    assert {node.domain for node in nodes} == {""}
    assert any(node.op_type == "Loop" for node in nodes) == loops
    session = runtime.InferenceSession(tmp_path / "nms.onnx")

    def run(*tensors):
        feed = {given.name: t.numpy() for given, t in zip(session.get_inputs(), tensors)}
        return map(torch.from_numpy, session.run(None, feed))

    assert_same_for_any_count(run, method, (0, 1, 37, 900, 10_000), limit)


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


def test_a_script_takes_every_option_and_leaves_ids_to_the_leader():
    boxes, scores, labels = inputs(200)
    options = {"extras": torch.arange(200) + 2**60, "overlap": "min", "offset": 1, "vote_rounds": 3}
    kept = torch.jit.script(multi_nms)(boxes, scores, labels, **options)
    assert_close(tuple(kept), tuple(multi_nms(boxes, scores, labels, **options)), atol=1e-3, rtol=0)
    assert torch.equal(kept.extras, kept.indices + 2**60)


@pytest.mark.parametrize("method", ["average", "stable"])
def test_a_trace_with_no_limit_needs_memory_for_only_a_block_of_leaders(method):
    traced, given = torch.jit.trace(Head(method, limit=None), inputs(60)), inputs(4000)
    with torch.profiler.profile(profile_memory=True) as profile:
        indices = traced(*given)[0]
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert len(indices) > 800 and 0 < largest <= 128 * 4000 * 8


@pytest.mark.parametrize("method", ["average", "stable", "soft"])
def test_compile(method):
    torch._dynamo.reset()
    assert_same_for_any_count(torch.compile(Head(method), backend="aot_eager"), method, (37, 0, 90))


@pytest.mark.parametrize("head", [Head("soft"), Head("average", "min")])
@pytest.mark.parametrize("exporter", EXPORTERS, ids=str)
def test_what_cannot_be_exported_is_refused(head, exporter, tmp_path):
    with pytest.raises(Exception, match="can't be exported"):
        to_onnx(head, tmp_path / "nms.onnx", **exporter)
