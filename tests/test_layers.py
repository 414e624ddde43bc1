"""Data flows one way, and only an adapter knows its host."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from tests.support import ROOT

PACKAGE = "stable_nms_plugin"
BASE = {"core", "version"}
# Each layer, and those that it may import besides itself and the base.
LAYERS = {
    **dict.fromkeys([*BASE, "nms", "sequences"], ""),
    "io": "",
    "storage": "io",
    "video": "nms",
    "measures": "sequences video",
    "drawing": "io video",
    "pipeline": "nms sequences video",
    "adapters": "nms sequences measures io video pipeline",
    "engine": "sequences measures io storage video drawing pipeline adapters",
    "analysis": "sequences measures io storage video pipeline adapters engine",
    "report": "sequences measures io drawing analysis",
    "api": "sequences measures io storage video drawing pipeline adapters engine analysis report",
    "cli": "api engine analysis report",
    "__main__": "cli",
}
HOSTS = {
    "mmdet": "mmdet",
    "mmcv": "mmdet",
    "mmengine": "mmdet",
    "detectron2": "detectron2",
    "facenet_pytorch": "mtcnn",
    "torchvision": "torchvision",
    "onnxruntime": "onnx",
    "ultralytics": "ultralytics",
    "transformers": "transformers",
}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in (ROOT / PACKAGE).rglob("*.py")
}


def imports(module):
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (
                name if (name := f"{source}.{a.name}") in FILES else source for a in node.names
            )


def test_layers_import_only_those_below():
    for module in FILES.keys() - {f"{PACKAGE}.__init__"}:
        layer = module.split(".")[1]
        used = {name.split(".")[1] for name in imports(module) if name.startswith(f"{PACKAGE}.")}
        assert used <= {layer, *BASE, *LAYERS[layer].split()}, module


def test_a_host_is_known_to_its_adapter_alone():
    for module in FILES:
        for name in set(imports(module)) - {"torchvision.ops"}:  # the tensor path's NMS kernel
            parts = name.removeprefix(f"{PACKAGE}.adapters.").split(".")
            if name.startswith(f"{PACKAGE}.adapters.") and module.endswith("adapters.loading"):
                continue
            adapter = HOSTS.get(parts[0], parts[0] if parts[0] in HOSTS.values() else None)
            assert adapter is None or module.startswith(f"{PACKAGE}.adapters.{adapter}."), (
                module,
                name,
            )


def test_there_is_no_import_circle():
    graph = {
        module.removesuffix(".__init__"): {
            n for n in imports(module) if n.startswith(f"{PACKAGE}.")
        }
        for module in FILES
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)
