import pytest

from tests.docs import follow


@pytest.mark.filterwarnings("ignore")
def test_the_operators_page(tmp_path, monkeypatch):
    onnx = pytest.importorskip("onnx")
    monkeypatch.chdir(tmp_path)
    follow("methods.md", monkeypatch)
    assert "NonMaxSuppression" in {node.op_type for node in onnx.load("head.onnx").graph.node}
